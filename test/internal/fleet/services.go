package fleet

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// listenerAt names the component that has a port, and the certificate that it presents there, if any.
func listenerAt(port int) (name component.Name, leaf string) {
	switch port {
	case facts.EtcdClientPort, facts.EtcdPeerPort:
		return component.Etcd, "etcd/server"
	case spec.APIServerPort:
		return component.APIServer, "apiserver"
	case 10257:
		return component.ControllerManager, "controller-manager"
	case 10259:
		return component.Scheduler, "scheduler"
	case component.KubeletPort:
		return component.Kubelet, "kubelet"
	case 10248:
		return component.Kubelet, ""
	case 10256:
		return component.KubeProxy, ""
	case spec.LocalProxyPort:
		return component.Proxy, ""
	}
	return "", ""
}

// services is one HTTP server for every port of every host, and its listener.
type services struct {
	arrivals chan net.Conn
	ended    context.Context
}

// arrival is a connection to one port of one host.
type arrival struct {
	net.Conn
	host *host
	port int
}

type arrivalKey struct{}

func arrivalOf(ctx context.Context) arrival { return ctx.Value(arrivalKey{}).(arrival) }

func newServices(t testing.TB, f *Fleet) *services {
	s := &services{arrivals: make(chan net.Conn), ended: t.Context()}
	etcd := grpc.NewServer()
	pb.RegisterMaintenanceServer(etcd, &member{})
	pb.RegisterClusterServer(etcd, &member{})
	pb.RegisterKVServer(etcd, &member{})
	server := &http.Server{
		// Keelson hangs up on a handshake once it has seen the certificate.
		ErrorLog: log.New(io.Discard, "", 0),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if secure, is := conn.(*tls.Conn); is {
				conn = secure.NetConn()
			}
			return context.WithValue(ctx, arrivalKey{}, conn)
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch port := arrivalOf(r.Context()).port; {
			case port == facts.EtcdClientPort:
				etcd.ServeHTTP(w, r)
			case port == spec.APIServerPort && r.URL.Path != "/readyz":
				f.api.ServeHTTP(w, r)
			default:
				_, _ = io.WriteString(w, "ok")
			}
		}),
	}
	go func() { _ = server.Serve(s) }()
	t.Cleanup(func() { server.Close() })
	return s
}

// connect returns nil where nothing listens.
func (s *services) connect(h *host, port int) net.Conn {
	name, leaf := listenerAt(port)
	if h == nil || name == "" {
		return nil
	}
	h.mu.Lock()
	running := h.running[name.Unit()]
	certificate := h.read(component.PKIDir + "/" + leaf + ".crt")
	key := h.read(component.PKIDir + "/" + leaf + ".key")
	h.mu.Unlock()
	if !running {
		return nil
	}
	near, far := net.Pipe()
	var conn net.Conn = arrival{far, h, port}
	if leaf != "" {
		pair := expect.Must(tls.X509KeyPair([]byte(certificate), []byte(key)))
		conn = tls.Server(conn, &tls.Config{
			Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"},
		})
	}
	select {
	case s.arrivals <- conn:
		return near
	case <-s.ended.Done():
		return nil
	}
}

func (s *services) Accept() (net.Conn, error) {
	select {
	case conn := <-s.arrivals:
		return conn, nil
	case <-s.ended.Done():
		return nil, net.ErrClosed
	}
}

func (*services) Close() error   { return nil }
func (*services) Addr() net.Addr { return &net.TCPAddr{} }

// member answers as a healthy member of etcd.
type member struct {
	pb.UnimplementedMaintenanceServer
	pb.UnimplementedClusterServer
	pb.UnimplementedKVServer
}

func (*member) Txn(context.Context, *pb.TxnRequest) (*pb.TxnResponse, error) {
	return &pb.TxnResponse{}, nil
}

func (*member) Status(ctx context.Context, _ *pb.StatusRequest) (*pb.StatusResponse, error) {
	header := &pb.ResponseHeader{ClusterId: 1, MemberId: uint64(arrivalOf(ctx).host.index + 1)}
	return &pb.StatusResponse{
		Header: header, Version: spec.DefaultEtcdVersion().String(), Leader: 1, DbSizeQuota: 2 << 30,
	}, nil
}

func (*member) MemberList(context.Context, *pb.MemberListRequest) (*pb.MemberListResponse, error) {
	list := &pb.MemberListResponse{}
	for i := range servers {
		list.Members = append(list.Members, &pb.Member{
			ID: uint64(i + 1), Name: nameOf(i), PeerURLs: []string{facts.PeerURL(Address(i))},
		})
	}
	return list, nil
}
