package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

const (
	listTimeout  = 30 * time.Second
	fetchTimeout = 10 * time.Minute
)

// endpoint is a server's repository, and the credentials for it.
type endpoint struct {
	name string
	// connect starts a talk that reads, and connectToPush one that writes.
	connect       func(context.Context) (session, error)
	connectToPush func(context.Context) (pushSession, error)
	// secrets are the forms in which a server could repeat the credentials.
	secrets []string
}

// remote is a repository that is read through a cache.
type remote struct {
	endpoint
	cache *packCache

	listTimeout, fetchTimeout time.Duration
}

// session is one talk with git-upload-pack: its refs, and then at most one pack.
type session interface {
	io.Closer
	AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error)
	UploadPack(context.Context, *packp.UploadPackRequest) (*packp.UploadPackResponse, error)
}

// pushSession is one talk with git-receive-pack: its refs, and then at most one push.
type pushSession interface {
	io.Closer
	AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error)
	ReceivePack(context.Context, *packp.ReferenceUpdateRequest) (*packp.ReportStatus, error)
}

func newEndpoint(options Options) (found endpoint, err error) {
	address, name, err := parseRemote(options.Repo)
	if err != nil {
		return endpoint{}, err
	}
	switch address.Scheme {
	case "http", "https":
		found, err = overHTTP(address, options)
	case "ssh", "git+ssh", "ssh+git":
		found, err = overSSH(address, options)
	default:
		err = fmt.Errorf("%s:// repositories are not supported; use https://, ssh:// or a path", address.Scheme)
	}
	found.name = name
	return found, err
}

func newRemote(options Options) (repository, error) {
	server, err := newEndpoint(options)
	if err != nil {
		return nil, err
	}
	r := &remote{endpoint: server, listTimeout: listTimeout, fetchTimeout: fetchTimeout}
	if r.cache, err = newPackCache(options.CacheDir, r.name); err != nil {
		return nil, err
	}
	return r, nil
}

// parseRemote also returns the address as it may be shown.
func parseRemote(text string) (*url.URL, string, error) {
	if !urlForm.MatchString(text) {
		match := scpForm.FindStringSubmatch(text)
		user, _, _ := strings.Cut(match[1], ":")
		name := match[2] + ":" + match[3]
		if user != "" {
			name = user + "@" + name
		}
		return &url.URL{Scheme: "ssh", User: url.User(user), Host: match[2], Path: match[3]}, name, nil
	}
	address, err := url.Parse(text)
	// The parser's error would quote the URL, password and all. A "?" or "#" is
	// part of no git URL, and more likely of a token.
	if err != nil || address.Hostname() == "" || strings.ContainsAny(text, "?#") {
		return nil, "", errors.New("the repository's URL is not valid; write it as https://HOST/PATH or ssh://USER@HOST/PATH, and percent-encode a password")
	}
	shown := *address
	shown.User = nil
	// Over HTTP, the user's name may itself be the token.
	if user := address.User.Username(); user != "" && !strings.HasPrefix(address.Scheme, "http") {
		shown.User = url.User(user)
	}
	return address, shown.String(), nil
}

func (e endpoint) String() string { return e.name }

func (r *remote) objects() (*objects, error) { return &objects{dir: r.cache.dir}, nil }

// The cache is always fetched with its history.
func (r *remote) shallow() bool { return false }

func (r *remote) watch(context.Context, string) (<-chan struct{}, error) {
	return make(chan struct{}), nil
}

func (r *remote) resolve(ctx context.Context, wanted revision) (*Commit, error) {
	ctx, cancel := context.WithTimeout(ctx, r.listTimeout+r.fetchTimeout)
	defer cancel()
	unlock, err := r.cache.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()

	held := r.cache.inspect()
	if held != nil && plumbing.IsHash(wanted.name) {
		if commit, err := wanted.resolve(&objects{dir: r.cache.dir}, nil); err == nil {
			return commit, nil
		}
	}
	candidates, err := r.update(ctx, wanted, held)
	if err != nil {
		return nil, redact(err, r.secrets)
	}
	return wanted.resolve(&objects{dir: r.cache.dir}, candidates)
}

// attempt is one way of fetching.
type attempt struct {
	// onto is what the cache holds, or nil for a fresh clone.
	onto *manifest
	// multiACK is a capability that Azure DevOps insists on. go-git cannot
	// negotiate with it, but a fresh clone has nothing to negotiate.
	multiACK bool
}

// transferError is a failure after the refs were listed, which another way of fetching may avoid.
type transferError struct{ error }

func (e transferError) Unwrap() error { return e.error }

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
		if !errors.As(err, &transferError{}) || ctx.Err() != nil {
			break
		}
	}
	return nil, first
}

func (r *remote) fetch(ctx context.Context, wanted revision, how attempt) ([]candidate, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(r.listTimeout, func() {
		cancel(fmt.Errorf("no answer within %s: %w", r.listTimeout, context.DeadlineExceeded))
	})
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
	if len(tips) == 0 {
		return nil, wanted.unknown()
	}
	request := r.request(advertised, tips, how)
	if len(request.Wants) == 0 {
		return candidates, nil
	}
	if how.onto != nil && len(how.onto.Packs) >= maxPacks {
		how.onto = nil
		request = r.request(advertised, tips, how)
	}
	if err := r.download(ctx, session, request, tips, how.onto); err != nil {
		return nil, transferError{explain(ctx, fmt.Errorf("fetch: %w", err))}
	}
	return candidates, nil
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
		if ref == plumbing.HEAD || ref.IsBranch() || ref.IsTag() || strings.HasPrefix(hash.String(), strings.ToLower(wanted.name)) {
			tips = append(tips, candidate{name, hash})
		}
	}
	return tips
}

// request asks for the tips that the cache lacks, wherever they point: a force
// push is a move like any other.
func (r *remote) request(advertised *packp.AdvRefs, tips []candidate, how attempt) *packp.UploadPackRequest {
	request := packp.NewUploadPackRequestFromCapabilities(advertised.Capabilities)
	// Set fails only for a capability that takes an argument.
	if how.multiACK {
		_ = request.Capabilities.Set(capability.MultiACKDetailed)
	}
	if advertised.Capabilities.Supports(capability.NoProgress) {
		_ = request.Capabilities.Set(capability.NoProgress)
	}
	cached := openStorage(r.cache.dir)
	for _, tip := range tips {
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

func (r *remote) download(ctx context.Context, from session, request *packp.UploadPackRequest, tips []candidate, onto *manifest) error {
	response, err := from.UploadPack(ctx, request)
	if err != nil {
		return err
	}
	defer response.Close()
	pack := packOf(request, response)
	if onto == nil {
		return r.cache.rebuild(pack, tips)
	}
	return storePack(r.cache.dir, pack, tips, *onto)
}

func packOf(request *packp.UploadPackRequest, response io.Reader) io.Reader {
	switch {
	case request.Capabilities.Supports(capability.Sideband64k):
		return sideband.NewDemuxer(sideband.Sideband64k, response)
	case request.Capabilities.Supports(capability.Sideband):
		return sideband.NewDemuxer(sideband.Sideband, response)
	}
	return response
}

// explain adds what to do next. An ended context is the true cause of whatever it broke.
func explain(ctx context.Context, err error) error {
	switch {
	case errors.Is(context.Cause(ctx), context.DeadlineExceeded):
		return fmt.Errorf("%w; check that the server can be reached", context.Cause(ctx))
	case ctx.Err() != nil:
		return ctx.Err()
	}
	if remedy := httpRemedy(err); remedy != "" {
		return fmt.Errorf("%w; %s", err, remedy)
	}
	return err
}
