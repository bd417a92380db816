package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/storage/memory"
)

// advertisement gives no refs for an empty repository. The session's connections end with its context.
func (e endpoint) advertisement(ctx context.Context) (session, *packp.AdvRefs, error) {
	opened, err := e.connect(ctx)
	if err != nil {
		return nil, nil, explain(ctx, err)
	}
	advertised, err := opened.AdvertisedReferencesContext(ctx)
	if errors.Is(err, transport.ErrEmptyRemoteRepository) {
		advertised, err = packp.NewAdvRefs(), nil
	}
	if err != nil {
		opened.Close()
		return nil, nil, explain(ctx, err)
	}
	return opened, advertised, nil
}

func (e endpoint) read(ctx context.Context, known *Version) (*Version, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	session, advertised, err := e.advertisement(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	tip := advertised.References[known.ref]
	if tip == known.hash {
		return known, nil
	}
	fetched := memory.NewStorage()
	if !tip.IsZero() {
		if err := fetchTip(ctx, session, advertised.Capabilities, tip, fetched); err != nil {
			return nil, transferError{explain(ctx, fmt.Errorf("fetch %s: %w", known.ref, err))}
		}
	}
	return loader(func(hash plumbing.Hash) (plumbing.EncodedObject, error) {
		return fetched.EncodedObject(plumbing.AnyObject, hash)
	}).version(known.ref, tip)
}

// fetchTip leaves the commit's history on the server, so that its length costs nothing.
func fetchTip(
	ctx context.Context, from session, offered *capability.List, tip plumbing.Hash, into *memory.Storage,
) error {
	request := packRequest(offered)
	request.Wants = []plumbing.Hash{tip}
	if offered.Supports(capability.Shallow) {
		_ = request.Capabilities.Set(capability.Shallow)
		request.Depth = packp.DepthCommits(1)
	}
	response, err := from.UploadPack(ctx, request)
	if err != nil {
		return err
	}
	defer response.Close()
	return packfile.UpdateObjectStorage(into, packOf(request, response))
}

func (e endpoint) push(ctx context.Context, versions []*Version) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	session, err := e.connectToPush(ctx)
	if err != nil {
		return explainPush(ctx, err)
	}
	defer session.Close()
	advertised, err := session.AdvertisedReferencesContext(ctx)
	if err != nil {
		return explainPush(ctx, err)
	}
	request, err := pushRequest(advertised, versions)
	if err != nil {
		return err
	}
	report, err := session.ReceivePack(ctx, request)
	switch {
	case report != nil && err != nil:
		return refusal(report)
	case err != nil:
		return explainPush(ctx, err)
	case report == nil || len(report.CommandStatuses) < len(versions):
		return errors.New("the server did not say what became of the push")
	}
	return nil
}

func pushRequest(advertised *packp.AdvRefs, versions []*Version) (*packp.ReferenceUpdateRequest, error) {
	// Asked of every push, so that an unfit server is found out at the first.
	if !advertised.Capabilities.Supports(capability.Atomic) ||
		!advertised.Capabilities.Supports(capability.ReportStatus) {
		return nil, fmt.Errorf("%w: the server takes no atomic pushes; use one that does, as git has since 2.4",
			ErrRefused)
	}
	request := packp.NewReferenceUpdateRequestFromCapabilities(advertised.Capabilities)
	_ = request.Capabilities.Set(capability.Atomic)
	objects := memory.NewStorage()
	for _, version := range versions {
		// The server checks this again under its lock; here it spares the upload.
		if err := version.mayReplace(advertised.References[version.ref]); err != nil {
			return nil, err
		}
		request.Commands = append(request.Commands, &packp.Command{
			Name: plumbing.ReferenceName(version.ref), Old: version.replaces, New: version.hash,
		})
		for _, object := range version.fresh {
			if _, err := objects.SetEncodedObject(object); err != nil {
				return nil, err
			}
		}
	}
	var hashes []plumbing.Hash
	for hash := range objects.Objects {
		hashes = append(hashes, hash)
	}
	var pack bytes.Buffer
	_, err := packfile.NewEncoder(&pack, objects, false).Encode(hashes, 0)
	request.Packfile = io.NopCloser(&pack)
	return request, err
}

// refusal gives every ref's reason, as all but one only say that another failed.
func refusal(report *packp.ReportStatus) error {
	var reasons []string
	if report.UnpackStatus != "ok" {
		reasons = append(reasons, report.UnpackStatus)
	}
	for _, status := range report.CommandStatuses {
		if status.Error() != nil {
			reasons = append(reasons, fmt.Sprintf("%s (%s)", status.ReferenceName, status.Status))
		}
	}
	return fmt.Errorf("%w: %s; check that no hook or protection rule keeps Keelson from pushing there",
		ErrRefused, strings.Join(reasons, ", "))
}

func explainPush(ctx context.Context, err error) error {
	if errors.Is(err, transport.ErrAuthenticationRequired) || errors.Is(err, transport.ErrAuthorizationFailed) {
		return fmt.Errorf("%w: %w; give a token that may write to the repository", ErrRefused, err)
	}
	return explain(ctx, err)
}
