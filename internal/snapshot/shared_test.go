package snapshot

import (
	"bytes"
	"crypto/ed25519"
	"io"
	"strings"
	"testing"

	"filippo.io/age"
	"filippo.io/age/agessh"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state/statestore"
)

func object(t *testing.T, s *Store, name string) []byte {
	t.Helper()
	data, err := readSidecar(t.Context(), s.remote, name)
	expect.OK(t, err)
	return data
}

func testEncryptedWhole(t *testing.T, options Options) {
	s := open(t, options)
	const objects = "the cluster's objects"
	_, err := s.Save(t.Context(), described("a", 1), []byte(secretKeys), sends(etcdSnapshot(objects)))
	expect.OK(t, err)
	byHand := elsewhere(t, Options{Identities: options.Identities})
	for _, suffix := range []string{sealedSuffix, keysSuffix, metadataSuffix} {
		data := object(t, s, "a@c0ffee"+suffix)
		if bytes.Contains(data, []byte(objects)) || bytes.Contains(data, []byte(secretKeys)) {
			t.Errorf("%s is in the clear", suffix)
		}
		overwrite(t, byHand, "a@c0ffee"+suffix, string(data))
	}
	// age alone opens it.
	plain := expect.Must(age.Decrypt(bytes.NewReader(object(t, s, "a@c0ffee.db.age")), options.Identities...))
	same(t, etcdSnapshot(objects), expect.Must(io.ReadAll(plain)))
	// So does Keelson, from files that were copied out of the bucket.
	got := expect.Must(byHand.Fetch(t.Context(), "a"))
	same(t, etcdSnapshot(objects), content(t, got.Path))
	same(t, secretKeys, string(got.Keys))
	wantList(t, byHand, "a local")

	for words, identities := range map[string][]age.Identity{
		"give --age-identity": nil, "not encrypted for": withKeys(t, Options{}).Identities,
	} {
		options.Identities = identities
		stranger := elsewhere(t, options)
		wantList(t, stranger, "a s3")
		_, err := stranger.Fetch(t.Context(), "a")
		wantError(t, err, nil, words)
	}
}

func testNoReader(t *testing.T, options Options) {
	keyless := options
	keyless.Readers = nil
	s := open(t, keyless)
	_, err := s.Save(t.Context(), described("a", 1), []byte(secretKeys), sends(etcdSnapshot("a")))
	wantError(t, err, ErrCopy, ErrNoReader.Error())
	wantError(t, s.Sync(t.Context(), own), ErrCopy, "--age-recipient")
	wantList(t, s, "a local")
	// It was saved without keys, and gets them on its way.
	expect.OK(t, open(t, options).Sync(t.Context(), own))
	same(t, secretKeys, string(fetch(t, elsewhere(t, options), "a").Keys))
}

// putPlain uploads a snapshot as the first release did.
func putPlain(t *testing.T, s *Store, name, clusterID string) {
	t.Helper()
	var r record
	keys := expect.Must(r.carry([]byte(secretKeys), expect.Must(s.readers())))
	overwriteCopy(t, s, name+dataSuffix, string(etcdSnapshot(name)))
	overwriteCopy(t, s, name+keysSuffix, string(keys))
	overwriteCopy(t, s, name+metadataSuffix, strings.NewReplacer(
		checksum([]byte("a")), checksum([]byte(name)), strings.Repeat("0", 64), r.KeysChecksum, "c0ffee", clusterID,
	).Replace(string(content(t, "testdata/v1.json"))))
}

func testPlainFromBefore(t *testing.T, options Options) {
	s := open(t, options)
	putPlain(t, s, auto(0), "decaf")
	putPlain(t, s, auto(1), "c0ffee")
	same(t, secretKeys, string(fetch(t, s, auto(1)).Keys))
	expect.OK(t, s.Sync(t.Context(), own))
	same(t, 2, len(expect.Must(s.remote.files(t.Context(), ""))))
	save(t, s, auto(2), 2)
	expect.OK(t, s.Prune(t.Context(), own, BeforeChange, 1))
	wantList(t, s, auto(0)+" s3", auto(2)+" local,s3")
}

func testTwoClusters(t *testing.T, options Options) {
	ours, theirs := open(t, options), elsewhere(t, options)
	for hour := range 3 {
		save(t, ours, auto(hour), hour)
		info := described(auto(hour), hour)
		info.ClusterID = "decaf"
		_, err := theirs.Save(t.Context(), info, nil, sends(etcdSnapshot("theirs")))
		expect.OK(t, err)
	}
	expect.OK(t, ours.Prune(t.Context(), own, BeforeChange, 1))
	expect.OK(t, ours.Sync(t.Context(), own))
	wantList(t, elsewhere(t, options), auto(0)+" s3", auto(1)+" s3", auto(2)+" s3", auto(2)+" s3")

	fresh := elsewhere(t, options)
	_, err := fresh.Fetch(t.Context(), auto(2))
	wantError(t, err, nil, "several clusters", auto(2)+"@c0ffee (prod)", auto(2)+"@decaf (prod)")
	_, err = fresh.Fetch(t.Context(), auto(1)+"@c0ffee")
	wantError(t, err, ErrNotFound, "of another cluster (prod, decaf)")
	same(t, etcdSnapshot("theirs"), content(t, expect.Must(fresh.Fetch(t.Context(), auto(2)+"@decaf")).Path))
	// One name cannot stand twice in a directory.
	_, err = fresh.Fetch(t.Context(), auto(2)+"@c0ffee")
	wantError(t, err, nil, "different snapshots")

	staging := described("nightly", 4)
	staging.ClusterID, staging.ClusterName = "5746e", "staging"
	saveAs(t, theirs, staging)
	save(t, ours, "nightly", 4)
	options.ClusterName = "staging"
	same(t, "5746e", fetch(t, elsewhere(t, options), "nightly").ClusterID)
}

// A cluster that is restored for a drill has the ID of the one that still runs.
func testRestoredTwin(t *testing.T, options Options) {
	original, drill := open(t, options), elsewhere(t, options)
	twin := Owner{ClusterID: own.ClusterID, Restored: "token"}
	save(t, original, auto(1), 1)
	for hour := 2; hour <= 3; hour++ {
		info := described(auto(hour), hour)
		info.Restored = twin.Restored
		saveAs(t, drill, info)
	}
	expect.OK(t, original.Prune(t.Context(), own, BeforeChange, 1))
	expect.OK(t, drill.Prune(t.Context(), twin, BeforeChange, 1))
	wantList(t, elsewhere(t, options), auto(1)+" s3", auto(3)+" s3")

	// Hosts of one name take their snapshots in the same second.
	expect.OK(t, original.Import(t.Context(), described(auto(3), 3), nil, sends(etcdSnapshot("the original's"))))
	same(t, false, original.Copied(t.Context(), auto(3)+"@c0ffee"))
	expect.OK(t, original.Sync(t.Context(), own))
	same(t, true, original.Copied(t.Context(), auto(3)+"@c0ffee"))
	_, err := elsewhere(t, options).Fetch(t.Context(), auto(3))
	wantError(t, err, nil, "@c0ffee (prod)", "@c0ffee+token (prod)")
	for ref, want := range map[string]string{"@c0ffee": "the original's", "@c0ffee+token": auto(3)} {
		same(t, etcdSnapshot(want), content(t, expect.Must(elsewhere(t, options).Fetch(t.Context(), auto(3)+ref)).Path))
	}
}

func testWhatIsKept(t *testing.T, options Options) {
	s := open(t, options)
	for hour := range 6 {
		info := described(auto(hour), hour)
		if hour == 0 {
			info.Upgrade = &Upgrade{Generation: 1}
		} else if hour > 2 {
			info.Suspect = Corrupt
		}
		saveAs(t, s, info)
		expect.OK(t, s.Prune(t.Context(), own, BeforeChange, 1))
	}
	wantList(t, s, auto(0)+" local,s3", auto(2)+" local,s3", auto(5)+" local,s3")
	same(t, Corrupt, fetch(t, elsewhere(t, options), auto(5)).Suspect)
}

// The state keeps no public key of a reader with an SSH key or a post-quantum one.
func TestEveryReaderOfTheStateOpensTheCopy(t *testing.T) {
	_, private, err := ed25519.GenerateKey(nil)
	expect.OK(t, err)
	ssh := expect.Must(agessh.NewEd25519Identity(private))
	quantum, classic := expect.Must(age.GenerateHybridIdentity()), expect.Must(age.GenerateX25519Identity())
	loop, given := expect.Must(age.GenerateX25519Identity()), expect.Must(age.GenerateHybridIdentity())
	dir := t.TempDir()
	first := expect.Must(statestore.Open(statestore.Options{
		Location: dir, Identities: []age.Identity{ssh, quantum, classic, loop},
	}))
	writer := expect.Must(first.Lock(statestore.LockOptions{}))
	expect.Must(writer.Encrypt())
	expect.OK(t, writer.Close())

	options := bucketOptions(t, newFakeS3(t).URL)
	options.Readers = expect.Must(statestore.Open(statestore.Options{
		Location: dir, Identities: []age.Identity{loop}, Recipients: []age.Recipient{given.Recipient()},
	})).Readers
	save(t, open(t, options), "a", 1)
	for _, identity := range []age.Identity{ssh, quantum, classic, loop, given} {
		options.Identities = []age.Identity{identity}
		same(t, secretKeys, string(fetch(t, elsewhere(t, options), "a").Keys))
	}
}

func TestImportRepairsADamagedCopyAndChecksTheDescription(t *testing.T) {
	s := open(t, withKeys(t, Options{}))
	info := save(t, s, "a", 1)
	overwrite(t, s, "a.db", "spoilt")
	wantError(t, s.Import(t.Context(), info, nil, sends(etcdSnapshot("b"))), ErrDamaged, "its description")
	expect.OK(t, s.Import(t.Context(), info, []byte(secretKeys), sends(etcdSnapshot("a"))))
	same(t, info, fetch(t, s, "a").Info)
}
