package main

import (
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"

	"keelson.dev/keelson/internal/input"
	"keelson.dev/keelson/reconcile"
)

// options adds to the flags what comes from the environment and from key files.
func (a *app) options() (options reconcile.Options, err error) {
	options = a.flags.options
	if options.Repo != "" && a.flags.untrusted != nil {
		return options, a.flags.untrusted
	}
	// Secrets have no flags, which would show them to everyone on the machine.
	options.Git.Username, options.Git.Token = os.Getenv("KEELSON_GIT_USERNAME"), os.Getenv("KEELSON_GIT_TOKEN")
	options.SSH.Passphrase = typedSecret("KEELSON_SSH_PASSPHRASE")
	options.SSH.SudoPassword = typedSecret("KEELSON_SUDO_PASSWORD")
	if options.State, err = a.flags.stateLocation(); err != nil {
		return options, err
	}
	if options.AgeRecipients, err = a.flags.ageRecipients(); err != nil {
		return options, err
	}
	options.AgeIdentities, err = a.flags.ageIdentities()
	return options, err
}

// open makes the reconciler. The caller closes it.
func (a *app) open() (*reconcile.Reconciler, error) {
	options, err := a.options()
	if err == nil {
		options.Siblings, err = a.amongOthers(options)
	}
	if err != nil {
		return nil, err
	}
	options.Expected = a.expected()
	opened, err := reconcile.New(options)
	if err != nil {
		return nil, usageError{err}
	}
	return opened, nil
}

// with runs a command's work on the reconciler.
func (a *app) with(work func(*reconcile.Reconciler) error) error {
	opened, err := a.open()
	if err != nil {
		return err
	}
	defer opened.Close()
	if err := a.checkState(opened); err != nil {
		return classify(err)
	}
	return classify(work(opened))
}

// stateLocation is by default outside any checkout, where keys could be committed by mistake.
func (f *flags) stateLocation() (string, error) {
	if f.options.State != "" {
		return f.options.State, nil
	}
	if base := os.Getenv("XDG_STATE_HOME"); base != "" {
		return filepath.Join(base, "keelson"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", usagef("there is no home directory to keep the state in; name a directory with --state")
	}
	return filepath.Join(home, ".local", "state", "keelson"), nil
}

func (f *flags) ageRecipients() (recipients []age.Recipient, err error) {
	for _, text := range f.recipients {
		parsed, err := age.ParseRecipients(strings.NewReader(text))
		if strings.HasPrefix(text, "ssh-") {
			parsed = make([]age.Recipient, 1)
			parsed[0], err = agessh.ParseRecipient(text)
		}
		if err != nil {
			// The text is not quoted: it may be a private key, given by mistake.
			return nil, usagef(
				"--age-recipient takes a public key, such as age1… or ssh-ed25519 …; `age-keygen` makes one")
		}
		recipients = append(recipients, parsed...)
	}
	return recipients, nil
}

func (f *flags) ageIdentities() (identities []age.Identity, err error) {
	for _, file := range f.identities {
		if holdsKey(file) {
			return nil, usagef("--age-identity takes the path of a key file, not the key")
		}
		data, err := input.ReadFile(file, input.Small)
		if err != nil {
			return nil, usagef("--age-identity: %w", err)
		}
		parsed, err := age.ParseIdentities(strings.NewReader(string(input.Text(data))))
		if err != nil {
			parsed = make([]age.Identity, 1)
			parsed[0], err = agessh.ParseIdentity(data)
		}
		if err != nil {
			return nil, usagef("--age-identity: %s holds neither an age key nor an SSH key without a passphrase", file)
		}
		identities = append(identities, parsed...)
	}
	return identities, nil
}

// typedSecret reads a variable without the line end that `echo` or an editor left in it.
func typedSecret(name string) string { return strings.TrimRight(os.Getenv(name), "\r\n") }
