package machine

import (
	"context"
	"fmt"
)

// EtcdDiskFree is how many bytes root can still write on the file system of etcd's data.
func (h Host) EtcdDiskFree(ctx context.Context) (int64, error) {
	s := h.begin(claimedOrBlank)
	s.call(`stat -f -c '%f %S' -- "$etcd_dir"`)
	output, err := h.run(ctx, s, nil)
	var blocks, blockSize int64
	if err == nil {
		_, err = fmt.Sscan(output, &blocks, &blockSize)
	}
	if err != nil {
		return 0, fmt.Errorf("read the free space of %s: %w", h.dataDirs.Etcd, err)
	}
	return blocks * blockSize, nil
}
