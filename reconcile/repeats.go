package reconcile

import (
	"regexp"
	"slices"
	"strings"

	"keelson.dev/keelson/state"
)

// Repeats reports whether a pass has nothing to say that the one before did not.
func Repeats(pass state.Pass, before *state.Pass) bool {
	isNew := func(warning string) bool { return !slices.Contains(before.Warnings, warning) }
	if before == nil || len(pass.Steps)+len(pass.Requests)+len(pass.Dropped)+len(pass.Asked) > 0 ||
		slices.ContainsFunc(pass.Warnings, isNew) {
		return false
	}
	sameCommit := pass.Commit == before.Commit || pass.Content() == before.Content()
	if pass.Outcome == state.Unchanged && before.Outcome == state.Applied {
		return sameCommit
	}
	standing := func(of state.Pass) (results []state.Result) {
		for _, host := range of.Hosts {
			if host.Cause != "" {
				results = append(results, state.Result(host.Name)+host.Result)
			}
		}
		return results
	}
	return pass.Outcome == before.Outcome && sameCommit && errorKey(pass) == errorKey(*before) &&
		slices.EqualFunc(pass.Refusals, before.Refusals, sameRefusal) &&
		slices.Equal(standing(pass), standing(*before))
}

func sameRefusal(a, b state.Refusal) bool {
	a.Message, b.Message = WithoutLocalPorts(a.Message), WithoutLocalPorts(b.Message)
	return a == b
}

// errorKey is a pass's error without what differs from one try to the next: how git is down, how etcd is
// out of reach, and our end of a connection.
func errorKey(pass state.Pass) string {
	text := pass.Error
	if etcd := pass.Etcd; etcd != nil && etcd.Quorum == state.Unknown {
		text = strings.Replace(text, etcd.Problem, "unknown quorum", 1)
	}
	if pass.InOutage() {
		_, rest, _ := strings.Cut(text, "\n")
		text = "outage\n" + rest
	}
	return WithoutLocalPorts(text)
}

var localPort = regexp.MustCompile(`:\d+->`)

// WithoutLocalPorts takes out of an error our end of each connection, which differs from one try to the next.
func WithoutLocalPorts(text string) string { return localPort.ReplaceAllString(text, "->") }
