// Package kube reads and changes a cluster through the Kubernetes API, over
// connections that its caller provides. It decides nothing, and changes only
// what Keelson owns or is told to.
//
// A job of its own has a type of its own over the Client: Applier, Rook, AgentGate, OldProxy and OldInstaller.
//
// Unless a method says otherwise, it rides out an outage of the API until its
// context ends, and then reports the last thing that it saw. A refusal returns at once.
package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

const (
	fieldManager = "keelson"
	// parallelism bounds the requests that one call has in flight.
	parallelism = 16
)

// Config says how to reach the API.
type Config struct {
	// Dial opens a raw connection to some API server.
	Dial func(ctx context.Context) (net.Conn, error)
	// TLS is asked at each new connection, and must set ServerName.
	TLS func() *tls.Config
}

// Client is safe for concurrent use.
type Client struct {
	link     *link
	typed    kubernetes.Interface
	dynamic  dynamic.Interface
	metadata metadata.Interface
	// readLimit is how long Read waits for each answer.
	readLimit time.Duration
	// evictingDNS keeps two drains from each counting on the other's pod.
	evictingDNS sync.Mutex
}

// New returns a client that connects when it is first used.
func New(config Config) (*Client, error) {
	if config.Dial == nil || config.TLS == nil {
		return nil, errors.New("a Kubernetes client needs both Dial and TLS")
	}
	client := &Client{link: newLink(config), readLimit: readTimeout}
	web := &http.Client{Transport: client.link}
	settings := client.settings()
	var typedErr, dynamicErr, metadataErr error
	client.typed, typedErr = kubernetes.NewForConfigAndClient(settings, web)
	client.dynamic, dynamicErr = dynamic.NewForConfigAndClient(settings, web)
	client.metadata, metadataErr = metadata.NewForConfigAndClient(settings, web)
	if err := errors.Join(typedErr, dynamicErr, metadataErr); err != nil {
		return nil, fmt.Errorf("set up the Kubernetes client: %w", err)
	}
	return client, nil
}

func (c *Client) settings() *rest.Config {
	return &rest.Config{
		// This name is never resolved: Dial picks the server.
		Host:                      "https://kubernetes",
		UserAgent:                 fieldManager,
		QPS:                       -1,
		WarningHandlerWithContext: rest.NoWarnings{},
	}
}

// Reconnect drops the open connections. Calls that were using them go on over new ones.
func (c *Client) Reconnect() { c.link.reset(false) }

// Close drops the open connections and makes no more.
func (c *Client) Close() { c.link.reset(true) }
