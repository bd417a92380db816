package quorum

import (
	"errors"
	"fmt"
	"slices"

	"keelson.dev/keelson/internal/facts"
)

// Writable is an error when etcd is known to refuse writes, even with quorum. It needs no write to tell.
func Writable(etcd facts.Etcd) error {
	switch {
	case etcd.Corrupt():
		return errors.New("etcd takes no writes, since it has raised the alarm CORRUPT; `etcdctl alarm list` names " +
			"the member: stop it and move its data directory aside, so that Keelson has it join afresh, " +
			"then run `etcdctl alarm disarm`")
	case etcd.OutOfSpace():
		return errors.New("etcd takes no writes, since it is out of space (NOSPACE)")
	}
	return nil
}

// CanDisarm checks that the cause of the alarm NOSPACE is gone. A member that does not tell its size or
// quota is no obstacle: if it has no room, it raises the alarm again, and nothing is lost.
func CanDisarm(etcd facts.Etcd) error {
	if err := Present(etcd); err != nil {
		return err
	}
	i := slices.IndexFunc(etcd.Members, func(member facts.Member) bool {
		size, quota, limited := member.Space()
		return limited && !size.Fits(quota)
	})
	if i < 0 {
		return nil
	}
	size, quota, _ := etcd.Members[i].Space()
	return fmt.Errorf("the database of %s takes %s of its quota of %s; raise quota-backend-bytes in "+
		"components.etcd.extraArgs, or delete objects",
		etcd.Members[i].Label(), facts.Bytes(size.File), facts.Bytes(quota))
}
