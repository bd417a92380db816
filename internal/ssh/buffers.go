package ssh

import (
	"bufio"
	"errors"
	"io"
	"sync"
)

// The most that goes into one packet. A connection keeps a buffer the size of its largest, and there is one for every
// host. Only uploads are large enough to need large ones.
const (
	scriptPiece = 4 << 10
	streamPiece = 8 << 10
	uploadPiece = 32 << 10
)

func writeInPieces(to io.Writer, parts []string) error {
	pieces := bufio.NewWriterSize(to, scriptPiece)
	for _, part := range parts {
		// Flush reports the first failure.
		_, _ = pieces.WriteString(part)
	}
	return pieces.Flush()
}

type copyBuffer [streamPiece]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

// pour is io.Copy with a reused buffer, and says which side failed. A pass copies eight streams a host, most of them a
// few bytes long.
func pour(to io.Writer, from io.Reader) (readErr, writeErr error) {
	buffer := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buffer)
	return pourThrough(buffer[:], to, from)
}

func pourThrough(buffer []byte, to io.Writer, from io.Reader) (readErr, writeErr error) {
	for readErr == nil && writeErr == nil {
		var n int
		n, readErr = from.Read(buffer)
		if n > 0 {
			_, writeErr = to.Write(buffer[:n])
		}
	}
	if errors.Is(readErr, io.EOF) {
		readErr = nil
	}
	return readErr, writeErr
}
