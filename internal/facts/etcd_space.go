package facts

import (
	"slices"

	"github.com/dustin/go-humanize"
)

// etcd's alarms. Either makes the whole cluster refuse writes.
const (
	AlarmNoSpace = "NOSPACE"
	AlarmCorrupt = "CORRUPT"
)

// Size is a member's database in bytes. The quota counts the whole file.
type Size struct{ File, InUse int64 }

// Free is what a defragmentation would give back.
func (s Size) Free() int64 { return s.File - s.InUse }

// Fits reports whether the file leaves enough of a quota for writes to go on.
func (s Size) Fits(quota int64) bool {
	const leastRoom = 64 << 10
	return quota < 0 || s.File+max(quota/100, leastRoom) < quota
}

// Space returns the member's size and quota, if both are known and it has a quota.
func (m Member) Space() (size Size, quota int64, limited bool) {
	return m.Size.value, m.Quota.value, m.Size.known && m.Quota.known && m.Quota.value > 0
}

// Full reports whether the member is known to have reached its quota. etcd raises its alarm only at the next write.
func (m Member) Full() bool {
	size, quota, limited := m.Space()
	return limited && size.File >= quota
}

// NearQuota reports whether the member's file takes more than four fifths of its quota.
func (m Member) NearQuota() bool {
	size, quota, limited := m.Space()
	return limited && (size.File > quota-quota/5 || !size.Fits(quota))
}

// OutOfSpace reports whether etcd refuses writes for want of space.
func (e Etcd) OutOfSpace() bool {
	return slices.Contains(e.Alarms, AlarmNoSpace) || slices.ContainsFunc(e.Members, Member.Full)
}

// Corrupt reports whether etcd refuses writes because its members' data differ.
func (e Etcd) Corrupt() bool { return slices.Contains(e.Alarms, AlarmCorrupt) }

// Bytes writes a number of bytes for people.
func Bytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }
