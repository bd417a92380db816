package snapshot

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

var denied = refusal(http.StatusForbidden, "AccessDenied")

func TestSyncFinishesAFailedCopy(t *testing.T) {
	for _, suffix := range []string{metadataSuffix, keysSuffix, sealedSuffix} {
		server := newFakeS3(t)
		options := bucketOptions(t, server.URL)
		s := open(t, options)
		server.on(http.MethodPut, suffix, denied)
		info, err := s.Save(t.Context(), described("a", 1), []byte(secretKeys), sends(etcdSnapshot("a")))
		wantError(t, err, ErrCopy, "a@c0ffee"+suffix, "***")
		same(t, fetch(t, s, "a").Info, info)
		wantError(t, s.Sync(t.Context(), own), ErrCopy)
		wantList(t, s, "a local")
		server.heal()
		expect.OK(t, s.Sync(t.Context(), own))
		same(t, secretKeys, string(fetch(t, elsewhere(t, options), "a").Keys))
		server.on(http.MethodPut, "", denied)
		expect.OK(t, s.Sync(t.Context(), own))
	}
}

func TestBrokenDownloadIsNotDamage(t *testing.T) {
	server := newFakeS3(t)
	options := bucketOptions(t, server.URL)
	save(t, open(t, options), "a", 1)
	server.on(http.MethodGet, sealedSuffix, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Last-Modified", at(1).Format(http.TimeFormat))
		w.Header().Set("Content-Length", "33")
		_, _ = w.Write([]byte("a"))
	})
	s := elsewhere(t, options)
	_, err := s.Fetch(t.Context(), "a")
	wantError(t, err, nil, "unexpected EOF")
	same(t, false, errors.Is(err, ErrDamaged))
	wantFiles(t, s)
	server.heal()
	fetch(t, s, "a")
}

func TestPruneInS3DeletesTheDataFirst(t *testing.T) {
	server := newFakeS3(t)
	options := bucketOptions(t, server.URL)
	s := open(t, options)
	save(t, s, "a", 1)
	save(t, s, "b", 2)
	server.on(http.MethodDelete, sealedSuffix, denied)
	wantError(t, s.Prune(t.Context(), own, "", 1), nil, "delete s3://")
	wantList(t, s, "a s3", "b local,s3")
	same(t, secretKeys, string(fetch(t, s, "a").Keys))
}

func TestSilentServerIsLeftWhenCancelled(t *testing.T) {
	for _, region := range []string{"", "eu-west-1"} {
		server := newFakeS3(t)
		options := bucketOptions(t, server.URL)
		options.S3.Region = region
		ctx, cancel := context.WithCancel(t.Context())
		server.on(http.MethodGet, "", func(_ http.ResponseWriter, r *http.Request) {
			cancel()
			<-r.Context().Done()
		})
		_, err := open(t, options).Fetch(ctx, "a")
		wantError(t, err, context.Canceled)
	}
}
