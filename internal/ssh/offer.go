package ssh

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// offer is the keys of one login, in the order in which they are tried.
type offer struct {
	keys *keyring
	hop  hop

	agentConn net.Conn
	// asked is whether the server let us try keys at all.
	asked   bool
	offered []ssh.Signer
	sources []string
	// problems are why some key could not be offered.
	problems []string
}

func (k *keyring) offer(h hop) *offer { return &offer{keys: k, hop: h} }

func (o *offer) close() {
	if o.agentConn != nil {
		_ = o.agentConn.Close()
	}
}

// signers puts named keys first: servers allow few tries, and an agent may hold many keys.
func (o *offer) signers(ctx context.Context) []ssh.Signer {
	o.asked = true
	held := o.agentSigners(ctx)
	named := slices.Concat(o.keys.named, o.hop.identityFiles)
	for _, file := range named {
		o.addFile(file, held, true)
	}
	if !o.hop.identitiesOnly {
		for _, signer := range held {
			o.add(signer, "the agent", o.hop.certificateFiles)
		}
	}
	if len(named) == 0 {
		for _, file := range o.keys.defaults {
			o.addFile(file, held, false)
		}
	}
	return o.offered
}

func (o *offer) agentSigners(ctx context.Context) []ssh.Signer {
	if o.hop.agentSocket == "" {
		return nil
	}
	o.close()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", o.hop.agentSocket)
	var signers []ssh.Signer
	if err == nil {
		o.agentConn = conn
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		signers, err = agent.NewClient(conn).Signers()
	}
	if err != nil {
		o.problems = append(o.problems, "the agent does not answer: "+err.Error())
	}
	return signers
}

func (o *offer) addFile(file string, held []ssh.Signer, named bool) {
	id := o.keys.read(file)
	signer := id.signer
	for _, candidate := range held {
		key, err := ssh.ParsePublicKey(candidate.PublicKey().Marshal())
		if err != nil || id.public == nil || !sameKey(plainKey(key), id.public) {
			continue
		}
		if _, certified := key.(*ssh.Certificate); certified {
			o.add(candidate, "the agent", nil)
		} else if signer == nil {
			signer = candidate
		}
	}
	if signer != nil {
		o.add(signer, file, append([]string{strings.TrimSuffix(file, ".pub") + "-cert.pub"}, o.hop.certificateFiles...))
	} else if named || !errors.Is(id.err, fs.ErrNotExist) {
		o.problems = append(o.problems, id.err.Error())
	}
}

// add offers signer with each certificate that is for it, and then alone.
func (o *offer) add(signer ssh.Signer, source string, certificateFiles []string) {
	var candidates []ssh.Signer
	for _, file := range certificateFiles {
		key, _ := readPublicKey(file)
		if certificate, ok := key.(*ssh.Certificate); ok {
			if certified, err := ssh.NewCertSigner(certificate, signer); err == nil {
				candidates = append(candidates, certified)
			}
		}
	}
	for _, candidate := range append(candidates, signer) {
		if !slices.ContainsFunc(o.offered, func(s ssh.Signer) bool {
			return sameKey(s.PublicKey(), candidate.PublicKey())
		}) {
			o.offered = append(o.offered, candidate)
		}
	}
	if !slices.Contains(o.sources, source) {
		o.sources = append(o.sources, source)
	}
}

// refused explains a login that failed with cause.
func (o *offer) refused(cause error) error {
	detail := printable(strings.TrimPrefix(cause.Error(), "ssh: handshake failed: "))
	remedy := o.hop.remedies()
	var text string
	switch sources := strings.Join(o.sources, ", "); {
	case !o.asked:
		text = fmt.Sprintf("the server takes no keys (%s); %s", detail, remedy.noKeys)
	case len(o.offered) == 0:
		text = "there is no key to offer; name one with --ssh-key, or add one to the agent"
	case strings.Contains(detail, "unable to authenticate"):
		text = fmt.Sprintf("no key was accepted (tried %s); %s", sources, remedy.wrongKey)
	default:
		text = fmt.Sprintf("%s (tried %s); %s", detail, sources, remedy.cutOff)
	}
	where := o.hop.String()
	if o.hop.forGit {
		where = o.hop.address() + " refused the login as " + o.hop.user
	}
	return fmt.Errorf("%w: %s: %s", ErrLogin, where, strings.Join(append([]string{text}, o.problems...), "; also, "))
}
