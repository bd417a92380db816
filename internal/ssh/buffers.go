package ssh

import (
	"errors"
	"io"
	"sync"
)

// scriptPiece bounds the packets of a script. A connection keeps a buffer the size of its largest packet, and there is
// one for every host.
const scriptPiece = 8 << 10

type copyBuffer [32 << 10]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

// pour is io.Copy with a reused buffer, and says which side failed. A pass copies eight streams a host, most of them a
// few bytes long.
func pour(to io.Writer, from io.Reader) (readErr, writeErr error) {
	buffer := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buffer)
	for readErr == nil && writeErr == nil {
		var n int
		n, readErr = from.Read(buffer[:])
		if n > 0 {
			_, writeErr = to.Write(buffer[:n])
		}
	}
	if errors.Is(readErr, io.EOF) {
		readErr = nil
	}
	return readErr, writeErr
}
