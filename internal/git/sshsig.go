package git

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"
)

// The format is that of OpenSSH's PROTOCOL.sshsig.
const (
	sshsigMagic  = "SSHSIG"
	gitNamespace = "git"
)

type sshsig struct {
	Magic     [6]byte
	Version   uint32
	PublicKey []byte
	Namespace string
	Reserved  []byte
	Algorithm string
	Signature []byte
}

// sshsigContent is what the key signs.
type sshsigContent struct {
	Magic     [6]byte
	Namespace string
	Reserved  []byte
	Algorithm string
	Digest    []byte
}

// verifySSH judges a key's validity at the time of the commit, as git does.
func verifySSH(signers []allowedSigner, payload []byte, armoured string, committed time.Time) error {
	key, err := sshSignerOf(payload, armoured)
	if err != nil {
		return fmt.Errorf("its SSH signature does not hold: %w; sign it again", err)
	}
	if slices.ContainsFunc(signers, func(signer allowedSigner) bool { return signer.allows(key, committed) }) {
		return nil
	}
	if certificate, ok := key.(*ssh.Certificate); ok {
		key = certificate.Key
	}
	return fmt.Errorf("--allowed-signers does not allow its SSH key %s at the time of the commit; "+
		"sign with a key that it allows, or add this one",
		ssh.FingerprintSHA256(key))
}

// sshSignerOf returns the key that signed the payload for git.
func sshSignerOf(payload []byte, armoured string) (ssh.PublicKey, error) {
	var envelope sshsig
	var signature ssh.Signature
	block, _ := pem.Decode([]byte(armoured))
	if block == nil || ssh.Unmarshal(block.Bytes, &envelope) != nil ||
		ssh.Unmarshal(envelope.Signature, &signature) != nil ||
		string(envelope.Magic[:]) != sshsigMagic || envelope.Version != 1 {
		return nil, errors.New("it is malformed")
	}
	if envelope.Namespace != gitNamespace {
		return nil, fmt.Errorf("it was made for %q, not for git", envelope.Namespace)
	}
	if signature.Format == ssh.KeyAlgoRSA {
		return nil, errors.New("it uses SHA-1")
	}
	content := sshsigContent{Magic: envelope.Magic, Namespace: envelope.Namespace, Algorithm: envelope.Algorithm}
	switch envelope.Algorithm {
	case "sha256":
		digest := sha256.Sum256(payload)
		content.Digest = digest[:]
	case "sha512":
		digest := sha512.Sum512(payload)
		content.Digest = digest[:]
	default:
		return nil, fmt.Errorf("it uses the unknown hash %q", envelope.Algorithm)
	}
	key, err := ssh.ParsePublicKey(envelope.PublicKey)
	if err != nil {
		return nil, err
	}
	return key, key.Verify(ssh.Marshal(content), &signature)
}
