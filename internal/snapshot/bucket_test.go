package snapshot

import (
	"io/fs"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

const (
	accessKey  = "TESTACCESSKEY"
	secretKey  = "test-secret-key"
	bucketName = "backups"
)

func bucketOptions(t *testing.T, endpoint string) Options {
	t.Helper()
	return withKeys(t, Options{AccessKey: accessKey, SecretKey: secretKey + "\n", S3: &spec.S3{
		Endpoint: endpoint, Bucket: bucketName, Prefix: t.Name(),
		AccessKey: spec.Secret{FromEnv: "KEELSON_SECRET_ID"}, SecretKey: spec.Secret{FromEnv: "KEELSON_SECRET_KEY"},
	}})
}

func overwriteCopy(t *testing.T, s *Store, file, content string) {
	t.Helper()
	expect.OK(t, s.remote.put(t.Context(), file, strings.NewReader(content), int64(len(content))))
}

func TestWithFakeS3(t *testing.T) { testBucket(t, newFakeS3(t).URL) }

// testBucket is what must hold with any S3 server, fake or real.
func testBucket(t *testing.T, endpoint string) {
	for name, test := range map[string]func(*testing.T, Options){
		"new machine": testNewMachine, "sync": testSync, "clash": testClash, "prefixes": testPrefixes,
		"prune": testPruneEachPlace, "refusals": testRefusals,
		"encrypted whole": testEncryptedWhole, "no reader": testNoReader, "plain from before": testPlainFromBefore,
		"two clusters": testTwoClusters, "a restored twin": testRestoredTwin, "what is kept": testWhatIsKept,
	} {
		t.Run(name, func(t *testing.T) { test(t, bucketOptions(t, endpoint)) })
	}
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) { testRepair(t, bucketOptions(t, endpoint), damage.file, damage.content) })
	}
}

func testNewMachine(t *testing.T, options Options) {
	const name = "2026-01-02T03:04:05+01:00"
	want, s := save(t, open(t, options), name, 1), elsewhere(t, options)
	same(t, []string{"local", "s3"}, want.Places)
	wantList(t, s, name+" s3")
	_, err := s.Save(t.Context(), described(name, 2), nil, sends(etcdSnapshot("other")))
	wantError(t, err, ErrExists, "s3://")
	_, err = s.Fetch(t.Context(), "2026")
	wantError(t, err, ErrNotFound, "s3://")
	got := fetch(t, s, name)
	want.File = got.Path
	same(t, want, got.Info)
	same(t, secretKeys, string(got.Keys))
	wantList(t, s, name+" local,s3")
}

func testSync(t *testing.T, options Options) {
	s := open(t, options)
	save(t, s, "both", 3)
	save(t, offline(t, options), "late", 2)
	save(t, offline(t, options), "spoilt", 4)
	overwrite(t, s, "spoilt.db", "spoilt")
	drop(t, s, "bare", 1)
	wantError(t, s.Sync(t.Context(), own), ErrCopy, "spoilt.db is damaged")
	wantList(t, s, "bare local,s3", "late local,s3", "both local,s3", "spoilt local")
	other := elsewhere(t, options)
	wantList(t, other, "bare s3", "late s3", "both s3")
	same(t, secretKeys, string(fetch(t, other, "late").Keys))
	same(t, bare(other, "bare", 1, "local", "s3"), fetch(t, other, "bare").Info)

	overwriteCopy(t, s, "uploaded.db", string(etcdSnapshot("uploaded")))
	fetch(t, other, "uploaded")
	expect.OK(t, other.Sync(t.Context(), own))
}

func testClash(t *testing.T, options Options) {
	save(t, elsewhere(t, options), "a", 1)
	_, err := offline(t, options).Save(t.Context(), described("a", 2), nil, sends(etcdSnapshot("b")))
	expect.OK(t, err)
	s := open(t, options)
	wantError(t, s.Sync(t.Context(), own), ErrCopy, "different snapshots")
	fetch(t, elsewhere(t, options), "a")
	infos, err := s.List(t.Context())
	wantError(t, err, nil, "different snapshots")
	same(t, []string{"a s3", "a local"}, summary(infos))
	overwrite(t, s, "a.db", "spoilt")
	_, err = s.Fetch(t.Context(), "a")
	wantError(t, err, ErrDamaged, "different snapshots")
}

func testPrefixes(t *testing.T, options Options) {
	s := open(t, options)
	save(t, s, "a", 2)
	base := options.S3.Prefix
	for _, suffix := range []string{"-staging", "/staging"} {
		options.S3.Prefix = base + suffix
		neighbour := elsewhere(t, options)
		save(t, neighbour, "b", 1)
		expect.OK(t, s.Prune(t.Context(), own, "", 1))
		wantList(t, neighbour, "b local,s3")
	}
	options.S3.Prefix = base + "/"
	wantList(t, elsewhere(t, options), "a s3")
}

func testPruneEachPlace(t *testing.T, options Options) {
	s := open(t, options)
	for hour, name := range []string{"mine", auto(1), auto(2), auto(3)} {
		save(t, s, name, hour)
	}
	save(t, offline(t, options), auto(4), 4)
	// The loop may have no identity.
	options.Identities = nil
	s = open(t, options)
	expect.OK(t, s.Prune(t.Context(), own, BeforeChange, 2))
	wantList(t, s, "mine local,s3", auto(2)+" s3", auto(3)+" local,s3", auto(4)+" local")
	for _, suffix := range []string{metadataSuffix, keysSuffix} {
		_, err := readSidecar(t.Context(), s.remote, auto(1)+"@c0ffee"+suffix)
		wantError(t, err, fs.ErrNotExist)
	}
	overwriteCopy(t, s, auto(3)+"@c0ffee.db.age", "spoilt")
	wantError(t, s.Prune(t.Context(), own, BeforeChange, 1), ErrDamaged, "s3://")
	wantList(t, s, "mine local,s3", auto(2)+" s3", auto(3)+" s3", auto(4)+" local")
}

func testRepair(t *testing.T, options Options, file, content string) {
	s := open(t, options)
	want := save(t, s, "a", 1)
	overwrite(t, s, file, content)
	same(t, want, fetch(t, s, "a").Info)
	same(t, secretKeys, string(fetch(t, offline(t, options), "a").Keys))
	wantFiles(t, s, "a.damaged", "a.db", "a.json", "a.keys.age")

	object := strings.NewReplacer("a.db", "a@c0ffee.db.age", "a.", "a@c0ffee.").Replace(file)
	overwriteCopy(t, s, object, content)
	fetch(t, s, "a")
	other := elsewhere(t, options)
	_, err := other.Fetch(t.Context(), "a")
	wantError(t, err, ErrDamaged, s.remote.path(object))
	wantFiles(t, other)
	overwrite(t, s, file, content)
	_, err = s.Fetch(t.Context(), "a")
	wantError(t, err, ErrDamaged, s.local.path(file), s.remote.path(object))
}

func testRefusals(t *testing.T, options Options) {
	wrongKey := options
	noKey := options
	noBucket := options
	config := *options.S3
	wrongKey.AccessKey, noKey.SecretKey = accessKey+"2", ""
	config.Bucket, noBucket.S3 = "absent", &config
	for remedy, options := range map[string]Options{
		"check KEELSON_SECRET_ID": wrongKey, "set KEELSON_SECRET_ID": noKey, "create the bucket": noBucket,
	} {
		s := elsewhere(t, options)
		info, err := s.Save(t.Context(), described("a", 1), []byte(secretKeys), sends(etcdSnapshot("a")))
		wantError(t, err, ErrCopy, remedy)
		same(t, fetch(t, s, "a").Info, info)
		infos, err := s.List(t.Context())
		wantError(t, err, nil, remedy)
		same(t, []Info{info}, infos)
		_, err = s.Fetch(t.Context(), "b")
		wantError(t, err, nil, remedy)
	}
}
