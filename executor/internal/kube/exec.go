package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	upgrade "k8s.io/client-go/transport/spdy"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// exitError is a command that ran, and failed.
type exitError struct {
	code   int
	stderr string
}

func (e *exitError) Error() string { return fmt.Sprintf("%s (exit code %d)", e.stderr, e.code) }

// exec runs a command in a container once, on a connection of its own, and returns its standard output.
func (c *Client) exec(ctx context.Context, pod corev1.Pod, container string, command []string) ([]byte, error) {
	ctx, cancel := context.WithCancel(quiet(ctx))
	defer cancel()
	security := c.link.config.TLS().Clone()
	security.NextProtos = []string{"http/1.1"}
	transport, err := spdy.NewRoundTripperWithConfig(spdy.RoundTripperConfig{UpgradeTransport: &http.Transport{
		TLSClientConfig: security,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			raw, err := c.link.config.Dial(ctx)
			if err != nil {
				return nil, err
			}
			return bridge(ctx, raw), nil
		},
	}})
	if err != nil {
		return nil, err
	}
	address := c.typed.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Container: container, Command: command, Stdout: true, Stderr: true},
			scheme.ParameterCodec).URL()
	runner, err := remotecommand.NewSPDYExecutorForTransports(transport, upgrade.NewUpgraderForStreaming(transport),
		http.MethodPost, address)
	if err != nil {
		return nil, err
	}
	var stdout, stderr bytes.Buffer
	err = runner.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &stdout, Stderr: &stderr})
	if exit := (exec.CodeExitError{}); errors.As(err, &exit) {
		return nil, &exitError{exit.Code, strings.Join(strings.Fields(stderr.String()), " ")}
	}
	if err != nil {
		return nil, fmt.Errorf("in %s: %w", podName(pod), err)
	}
	return stdout.Bytes(), nil
}
