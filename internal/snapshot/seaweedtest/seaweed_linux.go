//go:build lab

// Package seaweedtest runs SeaweedFS as a real S3 server, for tests only.
package seaweedtest

import (
	"context"
	"errors"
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
	"github.com/minio/minio-go/v7/pkg/credentials"

	"keelson.dev/keelson/internal/expect"
)

const version = "4.18"

// Install returns the path of weed in the user's cache directory. It needs the network only once.
func Install(ctx context.Context) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	weed := filepath.Join(cache, "keelson-test", "weed-"+version)
	if _, err := os.Stat(weed); err == nil {
		return weed, nil
	}
	scratch := filepath.Join(filepath.Dir(weed), "install-"+strconv.Itoa(os.Getpid()))
	defer os.RemoveAll(scratch)
	// Otherwise micromamba lists the environment in the user's home.
	settings, prefix := filepath.Join(scratch, "settings.yaml"), filepath.Join(scratch, "env")
	if err := errors.Join(os.MkdirAll(scratch, 0o755),
		os.WriteFile(settings, []byte("register_envs: false\n"), 0o644)); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--no-deps",
		"--override-channels", "--channel", "conda-forge", "--prefix", prefix, "seaweedfs=="+version)
	cmd.Env = append(os.Environ(), "MAMBA_ROOT_PREFIX="+scratch, "CONDA_PKGS_DIRS="+filepath.Join(scratch, "pkgs"),
		"MAMBARC="+settings)
	if said, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("install seaweedfs with micromamba: %w\n%s", err, said)
	}
	return weed, os.Rename(filepath.Join(prefix, "bin", "weed"), weed)
}

// freePorts holds all of them until the last is found, so that they differ.
func freePorts(t *testing.T, flags ...string) map[string]int {
	ports := map[string]int{}
	for _, flag := range flags {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		expect.OK(t, err)
		defer listener.Close()
		ports[flag] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports
}

// Start serves one bucket on loopback until the test ends, and returns the URL.
func Start(t *testing.T, bucket, accessKey, secretKey string) string {
	weed, err := Install(t.Context())
	expect.OK(t, err)
	dir := t.TempDir()
	users := fmt.Sprintf(`{"identities": [{"name": "test", "actions": ["Admin"], "credentials": [{"accessKey": %q, `+
		`"secretKey": %q}]}]}`, accessKey, secretKey)
	expect.OK(t, os.WriteFile(filepath.Join(dir, "users.json"), []byte(users), 0o600))
	args := []string{
		"-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=100MiB",
		"-filer.localSocket=filer.sock", "-s3", "-s3.config=users.json", "-s3.localSocket=s3.sock",
		"-s3.port.iceberg=0",
	}
	ports := freePorts(t, "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port",
		"filer.port.grpc", "s3.port", "s3.port.grpc")
	for flag, port := range ports {
		args = append(args, fmt.Sprintf("-%s=%d", flag, port))
	}
	var said strings.Builder
	cmd := exec.CommandContext(t.Context(), weed, args...)
	// With no environment, it finds none of the user's settings or cloud keys.
	cmd.Dir = dir
	cmd.Env = []string{"HOME=" + dir, "TMPDIR=" + dir}
	cmd.Stdout = &said
	cmd.Stderr = &said
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	expect.OK(t, cmd.Start())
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

	address := fmt.Sprintf("127.0.0.1:%d", ports["s3.port"])
	client, err := minio.New(address, &minio.Options{
		Creds: credentials.NewStaticV4(accessKey, secretKey, ""), MaxRetries: 1,
	})
	expect.OK(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		_ = client.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}) // the write shows whether it is there
		_, err := client.PutObject(ctx, bucket, "ready", strings.NewReader("yes"), 3, minio.PutObjectOptions{})
		if err == nil {
			return "http://" + address
		}
		select {
		case <-ctx.Done():
			t.Fatalf("seaweedfs did not start: %v", err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
