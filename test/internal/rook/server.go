//go:build lab

package rook

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"keelson.dev/keelson/internal/cephtest"
	"keelson.dev/keelson/test/internal/lab"
)

// serverAddress is fixed, because it is in the image, which hosts get before the controller starts.
const serverAddress = lab.Gateway + ":6790"

// Ceph runs without authentication, so these are only compared.
const adminUser, adminKey = "client.admin", "lab-key"

// serve answers the programs in pods. See files/call.sh.
func (r *Rook) serve() error {
	listener, err := new(net.ListenConfig).Listen(r.life, "tcp", serverAddress)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	handle := func(path string, least int, work func(context.Context, []string) (cephtest.Result, error)) {
		mux.HandleFunc("POST /"+path, func(w http.ResponseWriter, request *http.Request) {
			body, err := io.ReadAll(base64.NewDecoder(base64.StdEncoding, request.Body))
			args := strings.Split(strings.TrimSuffix(string(body), "\x00"), "\x00")
			if err != nil || len(args) < least {
				http.Error(w, "want arguments, each ended by NUL, in base64", http.StatusBadRequest)
				return
			}
			result, err := work(request.Context(), args)
			if err != nil {
				result.Stderr, result.Code = result.Stderr+err.Error()+"\n", 1
			}
			encode := base64.StdEncoding.EncodeToString
			fmt.Fprintf(w, "%d\n%s\n%s\n", result.Code, encode([]byte(result.Stdout)), encode([]byte(result.Stderr)))
		})
	}
	var quiet cephtest.Result
	handle("activate", 1, func(_ context.Context, args []string) (cephtest.Result, error) {
		return quiet, r.activate(args[0])
	})
	handle("hold", 2, func(ctx context.Context, args []string) (cephtest.Result, error) {
		return quiet, r.hold(ctx, args[0], args[1])
	})
	handle("release", 2, func(ctx context.Context, args []string) (cephtest.Result, error) {
		return quiet, r.release(ctx, args[0], args[1])
	})
	handle("ceph", 1, func(ctx context.Context, args []string) (cephtest.Result, error) {
		return r.ceph(ctx, args[0] == "operator", args[1:])
	})
	handle("rook", 5, func(ctx context.Context, args []string) (cephtest.Result, error) {
		job := &removal{rook: r, namespace: args[0], endpoints: args[1], user: args[2], key: args[3], token: args[4]}
		err := job.run(ctx, args[5:])
		return cephtest.Result{Stderr: job.log.String()}, err
	})

	server := &http.Server{Handler: mux, BaseContext: func(net.Listener) context.Context { return r.life }}
	r.workers.Go(func() { _ = server.Serve(listener) }) // always an error
	r.workers.Go(func() {
		<-r.life.Done()
		_ = server.Shutdown(context.Background()) // fails only with its context
	})
	return nil
}

// ceph runs the real program, if the files that the arguments name would be in the real pod.
func (r *Rook) ceph(ctx context.Context, inOperator bool, args []string) (cephtest.Result, error) {
	conf, keyring := "/etc/ceph/ceph.conf", "/etc/ceph/keyring"
	if inOperator {
		dir := "/var/lib/rook/" + r.options.Namespace + "/"
		conf, keyring = dir+r.options.Namespace+".config", dir+adminUser+".keyring"
	}
	given := map[string]string{"--cluster": "ceph", "--conf": "", "--keyring": keyring, "--name": adminUser}
	short := map[string]string{"-c": "--conf", "-k": "--keyring", "-n": "--name"}
	var rest []string
	for i := 0; i < len(args); i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		flag = cmp.Or(short[flag], flag)
		switch _, ours := given[flag]; {
		case ours && joined:
			given[flag] = value
		case ours && i+1 < len(args):
			i++
			given[flag] = args[i]
		default:
			rest = append(rest, args[i])
		}
	}
	r.record(Event{Kind: Command, Subject: strings.Join(rest, " ")})
	switch {
	case cmp.Or(given["--conf"], "/etc/ceph/"+given["--cluster"]+".conf") != conf:
		return r.Ceph.Run(ctx, append(rest, "--conf=absent.conf")...)
	case given["--keyring"] != keyring || given["--name"] != adminUser:
		return cephtest.Result{
			Stderr: "[errno 13] RADOS permission denied (error connecting to the cluster)\n", Code: 13,
		}, nil
	}
	return r.Ceph.Run(ctx, rest...)
}
