package machine

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"keelson.dev/keelson/internal/artifact"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/internal/ssh"
)

func (h Host) snapshotDir() string { return component.SnapshotDir(h.clusterID) }

// ListSnapshots lists the snapshots of the machine's cluster, oldest first. One without a
// description has no ClusterID. With an error, it still returns those that it could read.
func (h Host) ListSnapshots(ctx context.Context) ([]snapshot.Info, error) {
	s := &script{}
	s.set("snapshot_dir", h.snapshotDir())
	s.include("snapshots")
	s.call("list_snapshots")
	output, err := h.run(ctx, s, nil)
	problems := []error{err}
	var found []snapshot.Info
	for line := range strings.Lines(output) {
		info, err := parseSnapshot(strings.TrimSuffix(line, "\n"))
		if err != nil {
			problems = append(problems, fmt.Errorf("in %s: %w", h.snapshotDir(), err))
			continue
		}
		info.Places = []string{h.name}
		found = snapshot.Merge(found, info)
	}
	return found, errors.Join(problems...)
}

func parseSnapshot(line string) (snapshot.Info, error) {
	fields := strings.SplitN(line, " ", 5)
	if len(fields) < 5 {
		return snapshot.Info{}, fmt.Errorf("%q is no line of a list of snapshots", line)
	}
	name := fields[4]
	size, sizeErr := strconv.ParseInt(fields[0], 10, 64)
	seconds, timeErr := strconv.ParseInt(fields[1], 10, 64)
	description, descriptionErr := base64.StdEncoding.DecodeString(strings.TrimPrefix(fields[3], ":"))
	if err := errors.Join(snapshot.CheckName(name), sizeErr, timeErr, descriptionErr); err != nil {
		return snapshot.Info{}, err
	}
	info, scheduled := snapshot.ParseScheduled(name)
	if !scheduled {
		info.Time = time.Unix(seconds, 0).UTC()
	}
	info.Name = name
	info.Size = size
	info.Checksum = strings.TrimPrefix(fields[2], ":")
	if len(description) == 0 {
		return info, nil
	}
	var err error
	info.Description, err = snapshot.ParseDescription(description)
	if errors.Is(err, snapshot.ErrDamaged) {
		err = fmt.Errorf("%w; move it away to use the data alone", err)
	}
	if err != nil {
		return snapshot.Info{}, fmt.Errorf("%s.json: %w", name, err)
	}
	return info, nil
}

// StreamSnapshot reads one of them.
func (h Host) StreamSnapshot(ctx context.Context, name string, to io.Writer) error {
	s := &script{}
	s.call("cat --", h.snapshotDir()+"/"+name+".db")
	return h.link.Run(ctx, ssh.Command{Script: s.text.String(), Stdout: to})
}

// beginSnapshots needs no marker, since an inherited host keeps snapshots too.
func (h Host) beginSnapshots() *script {
	s := h.begin(claimedOrBlank, "snapshots")
	s.set("snapshot_dir", h.snapshotDir())
	return s
}

// DescribeSnapshots puts descriptions beside snapshots that the host has.
func (h Host) DescribeSnapshots(ctx context.Context, infos []snapshot.Info) error {
	s := h.beginSnapshots()
	for _, info := range infos {
		description, err := info.Encode()
		if err != nil {
			return err
		}
		s.call("describe_snapshot", info.Name, string(description))
	}
	return h.do(ctx, s)
}

// KeepSnapshot uploads a snapshot with its description, and then deletes the expired ones.
func (h Host) KeepSnapshot(ctx context.Context, info snapshot.Info, file artifact.File, expired []string) error {
	description, err := info.Encode()
	if err != nil {
		return err
	}
	s := h.beginSnapshots()
	s.call("keep_snapshot", info.Name, string(description), strconv.FormatInt(file.Size, 10), file.SHA256)
	s.call("delete_snapshots", expired...)
	return h.send(ctx, s, file.Path)
}
