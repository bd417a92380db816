package ssh

import (
	"io"
	"sync"
)

// scriptPiece bounds the packets of a script. A connection keeps a buffer the size of its largest packet, and there is one for every host.
const scriptPiece = 8 << 10

type copyBuffer [32 << 10]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

// pour is io.Copy with a reused buffer. A pass copies eight streams a host, most of them a few bytes long.
func pour(to io.Writer, from io.Reader) error {
	buffer := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buffer)
	_, err := io.CopyBuffer(to, from, buffer[:])
	return err
}
