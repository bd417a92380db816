package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

const (
	listTimeout  = 30 * time.Second
	fetchTimeout = 10 * time.Minute
	// stallTimeout is long, as not every server sends keepalives while it makes a pack.
	stallTimeout = 2 * time.Minute
)

// remote is a repository that is read through a cache.
type remote struct {
	endpoint
	cache *packCache
	// stored outlives a poll, so that the packs' indexes are read once.
	stored *objects

	// Tests shorten these.
	listTimeout, stallTimeout time.Duration
}

func newRemote(options Options) (repository, error) {
	server, err := newEndpoint(options)
	if err != nil {
		return nil, err
	}
	r := &remote{endpoint: server, listTimeout: listTimeout, stallTimeout: stallTimeout}
	if r.cache, err = newPackCache(options.CacheDir, r.name); err != nil {
		return nil, err
	}
	r.stored = &objects{dir: r.cache.dir}
	return r, nil
}

func (r *remote) objects() (*objects, error) { return r.stored, nil }

// The cache is always fetched with its history.
func (r *remote) shallow() bool { return false }

func (r *remote) watch(context.Context, string) (<-chan struct{}, error) {
	return make(chan struct{}), nil
}

func (r *remote) resolve(ctx context.Context, wanted revision) (*Commit, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout+fetchTimeout)
	defer cancel()
	unlock, err := r.cache.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()

	held := r.cache.inspect()
	if held != nil && plumbing.IsHash(wanted.name) {
		if commit, err := wanted.resolve(r.stored, nil); err == nil {
			return commit, nil
		}
	}
	candidates, err := r.update(ctx, wanted, held)
	if err != nil {
		return nil, withoutSecrets(err, r.secrets)
	}
	return wanted.resolve(r.stored, candidates)
}

// attempt is one way of fetching.
type attempt struct {
	// onto is what the cache holds, or nil for a fresh clone.
	onto *manifest
	// multiACK is a capability that Azure DevOps insists on. go-git cannot
	// negotiate with it, but a fresh clone has nothing to negotiate.
	multiACK bool
}

// update brings what the revision needs into the cache, and returns the refs that it may mean.
func (r *remote) update(ctx context.Context, wanted revision, held *manifest) ([]candidate, error) {
	attempts := []attempt{{}, {multiACK: true}}
	if held != nil {
		attempts = slices.Insert(attempts, 0, attempt{onto: held})
	}
	var first error
	for _, how := range attempts {
		candidates, err := r.fetch(ctx, wanted, how)
		if err == nil {
			return candidates, nil
		}
		if first == nil {
			first = err
		}
		if !errors.As(err, &transferError{}) {
			break
		}
	}
	return nil, first
}

func (r *remote) fetch(ctx context.Context, wanted revision, how attempt) ([]candidate, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := newWatchdog(r.listTimeout, cancel)
	defer silence.Stop()
	session, err := r.connect(ctx)
	if err != nil {
		return nil, explain(ctx, err)
	}
	defer session.Close()
	advertised, err := session.AdvertisedReferencesContext(ctx)
	if errors.Is(err, transport.ErrEmptyRemoteRepository) {
		return nil, wanted.unknown()
	}
	if err != nil {
		return nil, explain(ctx, err)
	}
	silence.Stop()

	refs := maps.Clone(advertised.References)
	if advertised.Head != nil {
		refs["HEAD"] = *advertised.Head
	}
	candidates, err := wanted.refs(func(name string) (plumbing.Hash, error) { return refs[name], nil })
	if err != nil {
		return nil, err
	}
	tips := tipsFor(wanted, candidates, refs)
	for _, link := range advertised.Capabilities.Get(capability.SymRef) {
		if branch, isHead := strings.CutPrefix(link, "HEAD:"); isHead && wanted.name == "HEAD" && len(candidates) == 1 {
			candidates = []candidate{{branch, candidates[0].hash}}
		}
	}
	if len(tips) == 0 {
		return nil, wanted.unknown()
	}
	request := r.request(advertised, tips, how)
	if len(request.Wants) == 0 {
		return candidates, nil
	}
	stall := newWatchdog(r.stallTimeout, cancel)
	defer stall.Stop()
	if err = r.download(ctx, session, stall, request, tips, how.onto); err == nil {
		return candidates, nil
	}
	err = explain(ctx, fmt.Errorf("fetch: %w", err))
	if ctx.Err() != nil {
		// A server that has stalled would only be waited for again.
		return nil, err
	}
	return nil, transferError{err}
}

// tipsFor picks the refs to fetch. Servers hand out commits only through refs,
// so a hash has to be looked for in all of them.
func tipsFor(wanted revision, candidates []candidate, refs map[string]plumbing.Hash) []candidate {
	if len(candidates) > 0 || !shortHash.MatchString(wanted.name) {
		return candidates
	}
	var tips []candidate
	for name, hash := range refs {
		ref := plumbing.ReferenceName(name)
		if ref == plumbing.HEAD || ref.IsBranch() || ref.IsTag() ||
			strings.HasPrefix(hash.String(), strings.ToLower(wanted.name)) {
			tips = append(tips, candidate{name, hash})
		}
	}
	return tips
}

// request asks for the tips that the cache lacks, wherever they point: a force
// push is a move like any other.
func (r *remote) request(advertised *packp.AdvRefs, tips []candidate, how attempt) *packp.UploadPackRequest {
	request := packRequest(advertised.Capabilities)
	if how.multiACK {
		_ = request.Capabilities.Set(capability.MultiACKDetailed)
	}
	cached := openStorage(r.cache.dir)
	for _, tip := range tips {
		// Most polls end here, without reading the index of every pack.
		if how.onto != nil && how.onto.Tips[tip.name] == tip.hash.String() {
			continue
		}
		if _, err := cached.EncodedObjectSize(tip.hash); err != nil || how.onto == nil {
			request.Wants = append(request.Wants, tip.hash)
		}
	}
	if how.onto != nil {
		for _, hash := range how.onto.Tips {
			request.Haves = append(request.Haves, plumbing.NewHash(hash))
		}
	}
	return request
}

func (r *remote) download(
	ctx context.Context,
	from session,
	stall watchdog,
	request *packp.UploadPackRequest,
	tips []candidate,
	onto *manifest,
) error {
	response, err := from.UploadPack(ctx, request)
	if err != nil {
		return err
	}
	defer response.Close()
	pack := packOf(request, io.TeeReader(response, stall))
	if onto == nil {
		return r.cache.rebuild(pack, tips)
	}
	return storePack(r.cache.dir, pack, tips, *onto)
}
