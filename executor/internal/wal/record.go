package wal

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
)

// A file is a row of frames, and then zeros. A frame is a little-endian length, and a protobuf record that is
// padded to that length's size. The record's checksum runs on from the one before.
const (
	lengthSize = 8
	// The top byte of a length has a flag for padding, and its size.
	paddingShift = 56
	paddingFlag  = 0x80
	sectorSize   = 512
	// maxRecord keeps a damaged length from using up the memory. etcd starts a new file at 64 MB.
	maxRecord = 256 << 20
)

// The types of record.
const (
	metadataRecord = iota + 1
	entryRecord
	stateRecord
	checksumRecord
	snapshotRecord
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// message holds the low-numbered integer fields of a protobuf message, and its only field of bytes.
type message struct {
	numbers [4]uint64
	data    []byte
}

func parse(encoded []byte) (parsed message, ok bool) {
	for len(encoded) > 0 {
		field, kind, size := protowire.ConsumeField(encoded)
		if size < 0 {
			return message{}, false
		}
		value := encoded[protowire.SizeTag(field):size]
		if kind == protowire.BytesType {
			parsed.data, _ = protowire.ConsumeBytes(value)
		} else if kind == protowire.VarintType && int(field) < len(parsed.numbers) {
			parsed.numbers[field], _ = protowire.ConsumeVarint(value)
		}
		encoded = encoded[size:]
	}
	return parsed, true
}

// marshal encodes a message whose fields are these integers, in order, and then the data if there is any.
func marshal(data []byte, numbers ...uint64) (encoded []byte) {
	field := protowire.Number(1)
	for _, number := range numbers {
		encoded = protowire.AppendVarint(protowire.AppendTag(encoded, field, protowire.VarintType), number)
		field++
	}
	if data != nil {
		encoded = protowire.AppendBytes(protowire.AppendTag(encoded, field, protowire.BytesType), data)
	}
	return encoded
}

type hardState struct{ term, vote, commit uint64 }

func (s hardState) encode() []byte { return marshal(nil, s.term, s.vote, s.commit) }

// promotion is the entry that makes a voter of a learner.
func promotion(member, term, index uint64) []byte {
	const confChange, addNode, noRequest = 1, 0, 0
	context := fmt.Appendf(nil, `{"id":%d,"isPromote":true}`, member)
	return marshal(marshal(context, noRequest, addNode, member), confChange, term, index)
}

type encoder struct {
	crc   uint32
	bytes []byte
}

func (e *encoder) record(kind uint64, data []byte) {
	e.crc = crc32.Update(e.crc, castagnoli, data)
	record := marshal(data, kind, uint64(e.crc))
	length := uint64(len(record))
	padding := -length % lengthSize
	if padding > 0 {
		length |= (paddingFlag | padding) << paddingShift
	}
	e.bytes = binary.LittleEndian.AppendUint64(e.bytes, length)
	e.bytes = append(e.bytes, record...)
	e.bytes = append(e.bytes, make([]byte, padding)...)
}

// segment is what one file says.
type segment struct {
	cluster, member uint64
	// last is the entry that was written last. It replaces all that came before it with its index or a higher one.
	last      Position
	snapshots []Position
	state     hardState
	size      int64
	crc       uint32
}

// scan ends without an error at a record that a power cut has left half written, as etcd does.
func scan(content io.Reader) (found segment, err error) {
	reader := bufio.NewReader(content)
	for {
		frame, size, err := readFrame(reader)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return found, nil
		} else if err != nil {
			return segment{}, err
		}
		if !found.add(frame[:size]) {
			if isTorn(frame, found.size+lengthSize) {
				return found, nil
			}
			return segment{}, fmt.Errorf("%w at byte %d", ErrDamaged, found.size)
		}
		found.size += lengthSize + int64(len(frame))
	}
}

// readFrame returns a record with its padding, and its size without.
func readFrame(reader io.Reader) (frame []byte, size uint64, err error) {
	var length uint64
	if err := binary.Read(reader, binary.LittleEndian, &length); err != nil {
		return nil, 0, err
	}
	size = length & (1<<paddingShift - 1)
	switch {
	case length == 0:
		return nil, 0, io.EOF
	case size > maxRecord:
		return nil, 0, fmt.Errorf("%w: a record claims %d bytes", ErrDamaged, size)
	}
	frame = make([]byte, size+(length>>paddingShift)%lengthSize)
	_, err = io.ReadFull(reader, frame)
	return frame, size, err
}

// add reports whether the record is whole.
func (s *segment) add(encoded []byte) bool {
	record, ok := parse(encoded)
	kind, sum := record.numbers[1], uint32(record.numbers[2])
	if ok && kind == checksumRecord {
		s.crc = sum
		return true
	}
	if !ok || crc32.Update(s.crc, castagnoli, record.data) != sum {
		return false
	}
	content, ok := parse(record.data)
	if !ok {
		return false
	}
	fields := content.numbers
	switch kind {
	case metadataRecord:
		s.member, s.cluster = fields[1], fields[2]
	case entryRecord:
		s.last = Position{Term: fields[2], Index: fields[3]}
	case stateRecord:
		s.state = hardState{term: fields[1], vote: fields[2], commit: fields[3]}
	case snapshotRecord:
		s.snapshots = append(s.snapshots, Position{Index: fields[1], Term: fields[2]})
	default:
		return false
	}
	s.crc = sum
	return true
}

// isTorn reports whether a frame at this offset has a part that fills one of the disk's sectors, and is still zeros.
func isTorn(frame []byte, offset int64) bool {
	for len(frame) > 0 {
		size := min(sectorSize-int(offset%sectorSize), len(frame))
		if bytes.Count(frame[:size], []byte{0}) == size {
			return true
		}
		frame, offset = frame[size:], offset+int64(size)
	}
	return false
}
