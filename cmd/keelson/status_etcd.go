package main

import (
	"fmt"
	"strings"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/state"
)

// etcdRows are the rows of `status` on etcd: how it stands, then each member's size against its quota.
func etcdRows(etcd *state.EtcdStatus) [][]string {
	if etcd == nil {
		return nil
	}
	rows := [][]string{{"etcd:", "has quorum, and takes writes"}}
	if etcd.Problem != "" {
		rows[0][1] = etcd.Problem
	}
	for _, member := range etcd.Members {
		parts := []string{
			map[state.Answer]string{
				state.Yes: "healthy", state.No: "unhealthy", state.Unknown: "unknown",
			}[member.Healthy],
		}
		switch {
		case member.Leader:
			parts = append(parts, "leader")
		case member.Learner:
			parts = append(parts, "learner")
		}
		if size := facts.Bytes(member.SizeBytes); member.SizeBytes > 0 {
			if member.QuotaBytes > 0 {
				size += fmt.Sprintf(" of %s (%d%%)",
					facts.Bytes(member.QuotaBytes), 100*member.SizeBytes/member.QuotaBytes)
			}
			parts = append(parts, size, facts.Bytes(member.InUseBytes)+" in use")
		}
		rows = append(rows, []string{"", member.Name + ": " + strings.Join(parts, ", ")})
	}
	return rows
}
