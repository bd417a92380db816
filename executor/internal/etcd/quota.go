package etcd

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"keelson.dev/keelson/internal/facts"
)

const quotaTimeout = 5 * time.Second

// Quota is the quota that a member runs with, which need not be the one in the
// cluster file. Before 3.6 it is in the member's metrics, and not in its status.
func (c *Client) Quota(ctx context.Context, endpoint netip.Addr) (int64, error) {
	c.mu.Lock()
	quota, known := c.quotas[endpoint]
	c.mu.Unlock()
	if known {
		return quota, nil
	}
	quota, err := c.scrapeQuota(ctx, endpoint)
	if err != nil {
		return 0, fmt.Errorf("read the metrics of etcd at %s: %w", endpoint, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.quotas[endpoint] = quota
	return quota, nil
}

func (c *Client) scrapeQuota(ctx context.Context, endpoint netip.Addr) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, quotaTimeout)
	defer cancel()
	transport := &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return c.config.Dial(ctx, endpoint)
		},
		TLSClientConfig: c.config.TLS().Clone(), DisableKeepAlives: true,
	}
	address := "https://" + netip.AddrPortFrom(endpoint, facts.EtcdClientPort).String() + "/metrics"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		if value, found := strings.CutPrefix(lines.Text(), "etcd_server_quota_backend_bytes "); found {
			quota, err := strconv.ParseFloat(value, 64)
			// The largest quota would overflow as a float.
			return int64(min(quota, 1<<62)), err
		}
	}
	return 0, cmp.Or(lines.Err(), errors.New("they name no quota ("+response.Status+")"))
}
