package state

// EtcdStatus is etcd as a pass last saw it.
type EtcdStatus struct {
	Quorum Answer `json:"quorum"`
	// Writable is no without quorum, under an alarm, and when a member has reached its quota.
	Writable Answer `json:"writable"`
	// Problem says why either is not yes.
	Problem string       `json:"problem,omitempty"`
	Alarms  []string     `json:"alarms,omitempty"`
	Members []EtcdMember `json:"members,omitempty"`
}

// EtcdMember is one member. A size that is unknown is left out, and so is a quota that is unknown or turned off.
type EtcdMember struct {
	Name       string `json:"name"`
	Healthy    Answer `json:"healthy"`
	Leader     bool   `json:"leader,omitempty"`
	Learner    bool   `json:"learner,omitempty"`
	SizeBytes  int64  `json:"sizeBytes,omitempty"`
	InUseBytes int64  `json:"inUseBytes,omitempty"`
	QuotaBytes int64  `json:"quotaBytes,omitempty"`
}

// Answer is what an observation says to a question.
type Answer string

// The answers.
const (
	Yes     Answer = "yes"
	No      Answer = "no"
	Unknown Answer = "unknown"
)
