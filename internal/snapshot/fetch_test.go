package snapshot

import (
	"crypto/sha256"
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/spec"
)

func TestKeysNeedAnIdentityThatFits(t *testing.T) {
	options := withKeys(t, Options{})
	save(t, open(t, options), "a", 1)
	ours, theirs := options.Identities, withKeys(t, Options{}).Identities
	for _, c := range []struct {
		identities []age.Identity
		opens      bool
	}{{nil, false}, {theirs, false}, {slices.Concat(theirs, ours), true}} {
		got := fetch(t, open(t, Options{Dir: options.Dir, Identities: c.identities}), "a")
		same(t, true, got.CarriesKeys)
		same(t, c.opens, got.Keys != nil)
	}
}

func TestBareSnapshots(t *testing.T) {
	s, other := open(t, withKeys(t, Options{})), open(t, withKeys(t, Options{}))
	save(t, s, "a", 2)
	drop(t, s, "bare", 1)
	drop(t, other, "linked", 3)
	expect.OK(t, os.Symlink(other.local.path("linked.db"), s.local.path("linked.db")))
	expect.OK(t, os.Mkdir(s.local.path("directory.db"), 0o700))
	for _, clutter := range []string{"._bare.db", "notes.txt", "b.db.part", "orphan.json"} {
		overwrite(t, s, clutter, "clutter")
	}
	wantList(t, s, "bare local", "a local", "linked local")
	fetch(t, s, "linked")
	got := fetch(t, s, "bare")
	same(t, Snapshot{Info: bare(s, "bare", 1, "local"), Path: s.local.path("bare.db")}, got)
	got.Keys = []byte(secretKeys)
	encoded, err := json.Marshal(got)
	expect.OK(t, err)
	same(t, `{"name":"bare","size":36,"time":"2026-01-02T01:00:00Z","checksum":"`+got.Checksum+
		`","carriesKeys":false,"places":["local"],"file":"`+got.Path+`","path":"`+got.Path+`"}`, string(encoded))

	drop(t, s, "my backup", 1)
	infos, err := s.List(t.Context())
	wantError(t, err, nil, "rename", "my backup.db")
	same(t, 3, len(infos))
}

// damages are ways to spoil the snapshot "a".
var damages = map[string]struct{ file, content string }{
	"data changed":     {"a.db", "b" + string(etcdSnapshot("a")[1:])},
	"data empty":       {"a.db", ""},
	"data of another":  {"a.db", string(etcdSnapshot("b"))},
	"keys changed":     {"a.keys.age", "age-encryption.org/v1\n"},
	"metadata cut":     {"a.json", `{"formatVersion": 1, "ti`},
	"metadata foreign": {"a.json", `{"name": "a"}`},
}

func TestFetchFindsDamage(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			s := open(t, withKeys(t, Options{}))
			save(t, s, "a", 1)
			overwrite(t, s, damage.file, damage.content)
			_, err := s.Fetch(t.Context(), "a")
			wantError(t, err, ErrDamaged, s.local.path(damage.file))
		})
	}
}

func TestDataCanBeUsedWithoutLostKeys(t *testing.T) {
	s := open(t, withKeys(t, Options{}))
	save(t, s, "a", 1)
	expect.OK(t, os.Remove(s.local.path("a.keys.age")))
	_, err := s.Fetch(t.Context(), "a")
	wantError(t, err, ErrDamaged, "move a.json away")
	expect.OK(t, os.Remove(s.local.path("a.json")))
	same(t, false, fetch(t, s, "a").CarriesKeys)
}

func TestFormatVersion1(t *testing.T) {
	fixture := string(content(t, "testdata/v1.json"))
	s := open(t, withKeys(t, Options{}))
	want := save(t, s, "a", 1)
	// The encryption is random, and so is the checksum of the keys.
	fixture = strings.Replace(fixture, strings.Repeat("0", 64), checksum(content(t, s.local.path("a.keys.age"))), 1)
	for _, text := range []string{
		fixture, "\ufeff" + strings.ReplaceAll(fixture, "\n", "\r\n"), strings.Replace(fixture, "{", `{"added": 1,`, 1),
	} {
		overwrite(t, s, "a.json", text)
		same(t, want, fetch(t, s, "a").Info)
	}
}

func TestFormatVersion2(t *testing.T) {
	fixture := content(t, "testdata/v2.json")
	want := metadata{
		FormatVersion: 2, Description: described("a", 1).Description, KeysChecksum: "1111",
		Envelopes: []string{"an envelope"},
		Sealed:    &sealedData{Size: 33, Checksum: "2222"},
	}
	want.Restored = "token"
	want.Suspect = Corrupt
	want.Checksum = checksum([]byte("a"))
	want.Upgrade = &Upgrade{Generation: 7, Etcd: want.Etcd, Kubernetes: spec.Version{Major: 1, Minor: 35}}
	same(t, want, expect.Must(decodeMetadata(fixture)))
	same(t, string(fixture), string(expect.Must(want.encode())))
}

func TestNewerFormatIsRefused(t *testing.T) {
	s := open(t, withKeys(t, Options{}))
	for hour, name := range []string{"a", "b", "c"} {
		save(t, s, name, hour)
	}
	overwrite(t, s, "a.json", `{"time": {"unix": 1}, "formatVersion": 3}`)
	_, err := s.Fetch(t.Context(), "a")
	wantError(t, err, versioned.ErrNewer, "a.json", "format 3", "use a newer Keelson")
	wantError(t, s.Import(t.Context(), described("a", 0), nil, sends(etcdSnapshot("a"))), versioned.ErrNewer)
	infos, err := s.List(t.Context())
	wantError(t, err, versioned.ErrNewer)
	same(t, []string{"b local", "c local"}, summary(infos))
	wantError(t, s.Prune(t.Context(), own, "", 1), versioned.ErrNewer)
	wantFiles(t, s, "a.db", "a.json", "a.keys.age", "c.db", "c.json", "c.keys.age")
}

func TestTrailerInAnyChunks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	intact := func(data []byte) bool {
		check := newTrailer()
		for chunk := range slices.Chunk(data, 1+random.IntN(3*sha256.Size)) {
			_, _ = check.Write(chunk)
		}
		_, ok := check.checksum()
		return ok
	}
	for size := 1; size < 300; size++ {
		data := etcdSnapshot(strings.Repeat("x", size))
		same(t, true, intact(data))
		same(t, false, intact(data[:random.IntN(len(data))]))
		data[random.IntN(len(data))] ^= 1 << random.IntN(8)
		same(t, false, intact(data))
	}
}
