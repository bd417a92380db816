package etcd

import (
	"context"
	"errors"
	"net/netip"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// AuthEnabled reports whether etcd checks users and roles of its own, beside its clients' certificates.
func (c *Client) AuthEnabled(ctx context.Context, endpoint netip.Addr) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, _, err := c.connect(endpoint)
	if err != nil {
		return false, err
	}
	// Unlike the call that asks for it, a read is known to every release. Keelson is none of the users.
	_, err = pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte("health"), CountOnly: true})
	if refusal := rpctypes.Error(err); errors.Is(refusal, rpctypes.ErrPermissionDenied) ||
		errors.Is(refusal, rpctypes.ErrUserEmpty) || errors.Is(refusal, rpctypes.ErrUserNotFound) {
		return true, nil
	}
	return false, err
}
