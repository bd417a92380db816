package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"keelson.dev/keelson/reconcile/daemon/internal/metrics"
	"keelson.dev/keelson/reconcile/daemon/internal/webhook"
)

// listenAddress gives a port that stands alone its host, which is loopback.
func listenAddress(given string) (string, error) {
	if _, err := strconv.ParseUint(given, 10, 16); err == nil {
		return "127.0.0.1:" + given, nil
	}
	if _, port, err := net.SplitHostPort(given); given != "" && (err != nil || port == "") {
		return "", fmt.Errorf("%q is not an address to listen on; write HOST:PORT, such as 127.0.0.1:9090 or :9090, "+
			"or a port alone", given)
	}
	return given, nil
}

// endpoints are what a process serves, however many clusters it has. None may change a cluster or its state:
// most ask for no login.
type endpoints struct {
	options Options
	metrics *metrics.Registry
	// ready is set once a pass has ended, and calls gets a hint when the webhook is called.
	ready func() bool
	calls chan<- struct{}
	// mount adds the status and its page.
	mount func(*http.ServeMux)
}

// serve answers until stop is called. ctx is the loop's.
func (e endpoints) serve(ctx context.Context) (stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", e.options.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; give --listen an address of this machine that is free", err)
	}
	log := e.options.Log
	server := &http.Server{
		Handler: e.routes(ctx), ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn), MaxHeaderBytes: 32 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute,
		IdleTimeout: 2 * time.Minute,
		ConnState:   newConnectionLimit().track,
	}
	log.Info("listening", "address", listener.Addr().String())
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the endpoints have stopped, and passes go on without them: " + err.Error())
		}
	})
	return func() {
		server.Close()
		serving.Wait()
	}, nil
}

func (e endpoints) routes(ctx context.Context) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		// A pass that fails leaves the loop ready, or the webhook could not bring the commit that fixes it.
		switch {
		case ctx.Err() != nil:
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		case !e.ready():
			http.Error(w, "the first pass has not ended", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ok")
		}
	})
	mux.Handle("GET /metrics", e.metrics.Handler())
	e.mount(mux)
	if secret := e.options.WebhookSecret; secret != "" {
		mux.Handle("POST /webhook", e.metrics.CountWebhook(webhook.New(secret, func() { hint(e.calls) })))
	}
	return mux
}
