package main

import (
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func TestStatusShowsEachMembersSizeAgainstItsQuota(t *testing.T) {
	expect.Same(t, [][]string{
		{"etcd:", "has quorum, and takes writes"},
		{"", "a: healthy, leader, 512 MiB of 2.0 GiB (25%), 100 MiB in use"},
		{"", "b: healthy, 512 MiB, 100 MiB in use"},
		{"", "c: unknown"},
	}, etcdRows(&state.EtcdStatus{Quorum: state.Yes, Writable: state.Yes, Members: []state.EtcdMember{
		{Name: "a", Healthy: state.Yes, Leader: true, SizeBytes: 512 << 20, InUseBytes: 100 << 20, QuotaBytes: 2 << 30},
		{Name: "b", Healthy: state.Yes, SizeBytes: 512 << 20, InUseBytes: 100 << 20},
		{Name: "c", Healthy: state.Unknown},
	}}))
}
