//go:build lab

package snapshot

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
)

const seaweedVersion = "4.18"

func TestWithSeaweedFS(t *testing.T) {
	endpoint := startSeaweed(t)
	testBucket(t, endpoint)
	t.Run("in several parts", func(t *testing.T) {
		options, data := bucketOptions(t, endpoint), etcdSnapshot(strings.Repeat("0123456789", 2<<20))
		_, err := open(t, options).Save(t.Context(), described("large", 1), nil, sends(data))
		must(t, err)
		got, err := elsewhere(t, options).Fetch(t.Context(), "large")
		must(t, err)
		same(t, checksum(data), checksum(content(t, got.Path)))
	})
	t.Run("wrong secret key", func(t *testing.T) {
		options := bucketOptions(t, endpoint)
		options.SecretKey = secretKey + "2"
		_, err := open(t, options).List(t.Context())
		wantError(t, err, nil, "signature", "KEELSON_SECRET_KEY")
	})
}

// installSeaweed returns the path of weed in the user's cache folder.
func installSeaweed(t *testing.T) string {
	cache, err := os.UserCacheDir()
	must(t, err)
	cache = filepath.Join(cache, "keelson-test")
	weed := filepath.Join(cache, "weed-"+seaweedVersion)
	if _, err := os.Stat(weed); err == nil {
		return weed
	}
	must(t, os.MkdirAll(cache, 0o755))
	scratch := filepath.Join(cache, "install-"+strconv.Itoa(os.Getpid()))
	must(t, os.Mkdir(scratch, 0o755))
	defer os.RemoveAll(scratch)
	// Otherwise micromamba lists the environment in the user's home.
	settings, prefix := filepath.Join(scratch, "settings.yaml"), filepath.Join(scratch, "env")
	must(t, os.WriteFile(settings, []byte("register_envs: false\n"), 0o644))
	cmd := exec.CommandContext(t.Context(), "micromamba", "create", "--yes", "--quiet", "--no-deps",
		"--override-channels", "--channel", "conda-forge", "--prefix", prefix, "seaweedfs=="+seaweedVersion)
	cmd.Env = append(os.Environ(), "MAMBA_ROOT_PREFIX="+scratch, "CONDA_PKGS_DIRS="+filepath.Join(scratch, "pkgs"), "MAMBARC="+settings)
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("install seaweedfs with micromamba: %v\n%s", err, said)
	}
	must(t, os.Rename(filepath.Join(prefix, "bin", "weed"), weed))
	return weed
}

// freePorts holds all of them until the last is found, so that they differ.
func freePorts(t *testing.T, flags ...string) map[string]int {
	ports := map[string]int{}
	for _, flag := range flags {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close()
		ports[flag] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports
}

// startSeaweed serves S3 on loopback until the test ends, and returns the URL.
func startSeaweed(t *testing.T) string {
	weed, dir := installSeaweed(t), t.TempDir()
	users := fmt.Sprintf(`{"identities": [{"name": "test", "actions": ["Admin"], "credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, accessKey, secretKey)
	must(t, os.WriteFile(filepath.Join(dir, "users.json"), []byte(users), 0o600))
	args := []string{
		"-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=100MiB",
		"-filer.localSocket=filer.sock", "-s3", "-s3.config=users.json", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0",
	}
	ports := freePorts(t, "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port", "s3.port.grpc")
	for flag, port := range ports {
		args = append(args, fmt.Sprintf("-%s=%d", flag, port))
	}
	var said strings.Builder
	cmd := exec.CommandContext(t.Context(), weed, args...)
	// With no environment, it finds none of the user's settings or cloud keys.
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, []string{"HOME=" + dir, "TMPDIR=" + dir}, &said, &said
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // it reports the kill
		// These go to /tmp, whatever TMPDIR says.
		for _, part := range []string{"master", "volume", "filer", "s3"} {
			_ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, ports[part+".port.grpc"]))
		}
		if t.Failed() {
			t.Logf("weed said:\n%s", said.String()[max(0, said.Len()-2000):])
		}
	})

	endpoint := fmt.Sprintf("http://127.0.0.1:%d", ports["s3.port"])
	b := open(t, bucketOptions(t, endpoint)).remote
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		_ = b.client.MakeBucket(ctx, bucketName, minio.MakeBucketOptions{}) // the write shows whether it is there
		err := b.put(ctx, "ready", strings.NewReader("yes"), 3)
		if err == nil {
			return endpoint
		}
		select {
		case <-ctx.Done():
			t.Fatalf("seaweedfs did not start: %v", err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
