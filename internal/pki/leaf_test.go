package pki_test

import (
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
)

func serverLeaf() pki.Leaf {
	return pki.Leaf{
		Authority:  pki.KubernetesCA,
		CommonName: "server",
		Names:      []string{"198.51.100.1", "2001:db8::1", "api"},
		Lifetime:   90 * time.Hour,
	}
}

func clientLeaf() pki.Leaf {
	return pki.Leaf{
		Authority:  pki.KubernetesCA,
		CommonName: "system:node:a",
		Group:      "system:nodes",
		Client:     true,
		Lifetime:   90 * time.Hour,
	}
}

func TestMeaningIsWhatTheProbeFinds(t *testing.T) {
	keys := expect.Must(newKeys().Rotate("request", nil, now))
	for _, leaf := range []pki.Leaf{serverLeaf(), clientLeaf()} {
		issued := expect.Must(keys.Issue(leaf, now))
		want := keys.Meaning(leaf, now)
		want.KeySum = fmt.Sprintf("%x", sha256.Sum256(issued.Key))
		expect.Same(t, want, expect.Must(facts.ParseCertificate(issued.Certificate)))
	}
}

func TestRenewalReasons(t *testing.T) {
	keys := newKeys()
	introducing := expect.Must(keys.Rotate("request", pki.Authorities(), now))
	have := expect.Must(facts.ParseCertificate(expect.Must(keys.Issue(serverLeaf(), now)).Certificate))

	for age, want := range map[time.Duration]string{
		0: "", 60*time.Hour - time.Second: "", 60 * time.Hour: "has less than a third of its life left",
		90 * time.Hour: "has expired",
	} {
		expect.Same(t, want, keys.Renewal(serverLeaf(), have, now.Add(age)))
	}
	for want, keys := range map[string]*pki.Keys{
		"": introducing, "is not from the current CA": introducing.Advance(),
		"is being rotated": expect.Must(keys.Rotate("request", nil, now)),
	} {
		expect.Same(t, want, keys.Renewal(serverLeaf(), have, now))
	}
	for _, c := range []struct {
		want string
		edit func(*pki.Leaf)
	}{
		{"is not from the current CA", func(l *pki.Leaf) { l.Authority = pki.EtcdCA }},
		{"has the wrong subject", func(l *pki.Leaf) { l.CommonName = "other" }},
		{"has the wrong subject", func(l *pki.Leaf) { l.Group = "system:masters" }},
		{"needs other names", func(l *pki.Leaf) { l.Names = append(l.Names, "more") }},
		{"needs other names", func(l *pki.Leaf) { l.Names = l.Names[1:] }},
		{"needs another lifetime", func(l *pki.Leaf) { l.Lifetime += time.Minute }},
		{"needs another lifetime", func(l *pki.Leaf) { l.Lifetime -= time.Minute }},
	} {
		leaf := serverLeaf()
		c.edit(&leaf)
		expect.Same(t, c.want, keys.Renewal(leaf, have, now))
	}
}

// Otherwise every pass would restart the component.
func TestAFreshLeafIsNeverDue(t *testing.T) {
	keys, leaf := newKeys(), serverLeaf()
	for _, leaf.Lifetime = range []time.Duration{time.Minute, time.Minute + 900*time.Millisecond, 8760 * time.Hour} {
		for _, at := range []time.Time{now, now.Add(999 * time.Millisecond)} {
			expect.Same(t, "", keys.Renewal(leaf,
				expect.Must(facts.ParseCertificate(expect.Must(keys.Issue(leaf, at)).Certificate)), at))
		}
	}
}
