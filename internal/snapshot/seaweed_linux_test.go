//go:build lab

package snapshot

import (
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/snapshot/seaweedtest"
)

func TestWithSeaweedFS(t *testing.T) {
	endpoint := seaweedtest.Start(t, bucketName, accessKey, secretKey)
	testBucket(t, endpoint)
	t.Run("in several parts", func(t *testing.T) {
		options, data := bucketOptions(t, endpoint), etcdSnapshot(strings.Repeat("0123456789", 2<<20))
		_, err := open(t, options).Save(t.Context(), described("large", 1), nil, sends(data))
		expect.OK(t, err)
		got, err := elsewhere(t, options).Fetch(t.Context(), "large")
		expect.OK(t, err)
		same(t, checksum(data), checksum(content(t, got.Path)))
	})
	t.Run("wrong secret key", func(t *testing.T) {
		options := bucketOptions(t, endpoint)
		options.SecretKey = secretKey + "2"
		_, err := open(t, options).List(t.Context())
		wantError(t, err, nil, "signature", "KEELSON_SECRET_KEY")
	})
}
