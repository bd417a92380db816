package machine

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"strconv"
	"strings"

	"keelson.dev/keelson/executor/internal/wal"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/spec"
)

// positionFormat is how a recovered member notes where its log ended.
const positionFormat = "cluster %x term %d index %d"

// aboutEtcd starts a script that only reads, and so needs neither the claim nor the lock.
func (h Host) aboutEtcd() *script {
	s := &script{}
	s.set("etcd_dir", h.dataDirs.Etcd)
	s.include("etcd", "recover")
	return s
}

// EtcdLog reads how far the member's log goes, whether or not etcd runs.
func (h Host) EtcdLog(ctx context.Context) (wal.Log, error) {
	s := h.aboutEtcd()
	s.call("list_log")
	files, err := h.run(ctx, s, nil)
	if err != nil {
		return wal.Log{}, err
	}
	return wal.Read(strings.Fields(files), func(name string) io.ReadCloser {
		return h.stream(ctx, h.dataDirs.Etcd+"/member/wal/"+name)
	})
}

// download is a file on its way from the machine.
type download struct {
	io.Reader
	end func()
}

func (d download) Close() error {
	d.end()
	return nil
}

// stream can be closed early, which spares the zeros that most of a log's file consists of.
func (m *Machine) stream(ctx context.Context, path string) io.ReadCloser {
	s := &script{}
	s.call("cat --", path)
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := m.link.Run(ctx, ssh.Command{Script: s.text.String(), Stdout: writer}); err != nil {
			// Not wrapped: the end of a lost connection must not pass for the end of the file.
			writer.CloseWithError(fmt.Errorf("read %s: %s", path, err.Error()))
		}
		writer.Close()
	}()
	return download{reader, func() {
		cancel()
		reader.Close()
		<-ended
	}}
}

// RecoveredEtcd says where the member's log ended, if this recovery has already been made from it.
func (h Host) RecoveredEtcd(ctx context.Context, token string) (at wal.Position, done bool, err error) {
	s := h.aboutEtcd()
	s.call("recovered_position", token)
	output, err := h.run(ctx, s, nil)
	if err != nil || output == "" {
		return at, false, err
	}
	_, err = fmt.Sscanf(output, positionFormat, &at.Cluster, &at.Term, &at.Index)
	return at, true, err
}

// RecoverEtcd makes a cluster of one beside the stopped member's data, with all of its log. RestoreEtcd puts that in
// place.
func (h Host) RecoverEtcd(ctx context.Context, token string, version spec.Version, log wal.Log, promote bool) error {
	server := component.Binary{Project: "etcd", Version: version, Name: "etcd"}
	client := component.Binary{Project: "etcd", Version: version, Name: "etcdctl"}
	s := h.begin(claimed, "etcd", "recover")
	s.callRecover(token, server.Path(), client.Path(), log, promote)
	return h.do(ctx, s)
}

func (s *script) callRecover(token, server, client string, log wal.Log, promote bool) {
	s.call("recover_etcd", token, fmt.Sprintf(positionFormat, log.Cluster, log.Term, log.Index), server, client,
		log.File, strconv.FormatInt(log.Size, 10), base64.StdEncoding.EncodeToString(log.CommitAll(promote)))
}
