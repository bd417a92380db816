package drive

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

// Writer writes ConfigMaps without pause, as a client with a list of API servers would.
type Writer struct {
	cluster *Cluster
	clients []*kubernetes.Clientset
	series  string
	// own is set where the credentials are not Keelson's, and kubectl has such too.
	own  bool
	stop context.CancelFunc
	done sync.WaitGroup

	acknowledged []string
	longestGap   time.Duration
	// gapEnd says how and when the longest gap ended.
	gapEnd string
}

// KeepWriting starts a writer that moves to the next of these machines whenever a write fails.
func (c *Cluster) KeepWriting(machines ...string) *Writer {
	c.Helper()
	w := c.KeepWritingAs(c.Kubeconfig(), machines...)
	w.own = false
	return w
}

// KeepWritingAs is KeepWriting for a cluster that Keelson may not know.
func (c *Cluster) KeepWritingAs(kubeconfig string, machines ...string) *Writer {
	c.Helper()
	w := &Writer{cluster: c, series: fmt.Sprint("w", time.Now().UnixNano()), own: true}
	for _, name := range machines {
		config, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
		c.Must(err)
		config.Host = "https://" + netip.AddrPortFrom(c.Machines[name].Address, 6443).String()
		config.ServerName = "kubernetes"
		config.QPS, config.Dial = -1, (&net.Dialer{Timeout: 500 * time.Millisecond}).DialContext
		client, err := kubernetes.NewForConfig(config)
		c.Must(err)
		w.clients = append(w.clients, client)
	}
	var ctx context.Context
	ctx, w.stop = context.WithCancel(c.Context())
	w.done.Go(func() { w.write(ctx) })
	return w
}

func (w *Writer) write(ctx context.Context) {
	last := time.Now()
	for n, server := 0, 0; ctx.Err() == nil; n++ {
		began := time.Now()
		attempt, cancel := context.WithTimeout(ctx, 2*time.Second)
		object := &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprint(w.series, "-", n), Labels: map[string]string{"series": w.series},
			},
		}
		_, err := w.clients[server].CoreV1().ConfigMaps("default").Create(attempt, object, metav1.CreateOptions{})
		cancel()
		if gap := time.Since(last); gap > w.longestGap {
			w.longestGap = gap
			w.gapEnd = fmt.Sprintf("until %s, with a write to server %d that took %s",
				time.Now().Format("15:04:05.0"), server+1, time.Since(began).Round(time.Millisecond))
		}
		if err == nil {
			w.acknowledged, last = append(w.acknowledged, object.Name), time.Now()
		} else {
			server = (server + 1) % len(w.clients)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// Check stops the writer, ends the test if an acknowledged write is gone, and reports the longest gap in service.
func (w *Writer) Check() {
	c := w.cluster
	c.Helper()
	w.stop()
	w.done.Wait()
	if len(w.acknowledged) == 0 {
		c.Fatalf("no write was acknowledged")
	}
	if !w.own {
		c.Kubeconfig()
	}
	stored := map[string]bool{}
	for name := range strings.FieldsSeq(c.Kubectl("get", "configmaps", "-l", "series="+w.series,
		"-o", "jsonpath={.items[*].metadata.name}")) {
		stored[name] = true
	}
	for _, name := range w.acknowledged {
		if !stored[name] {
			c.Fatalf("the acknowledged write %s is lost", name)
		}
	}
	c.Logf("%d acknowledged writes, none lost; the longest gap in service was %s, %s",
		len(w.acknowledged), w.longestGap.Round(100*time.Millisecond), w.gapEnd)
}
