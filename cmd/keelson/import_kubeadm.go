package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/internal/inherited/carry"
	"keelson.dev/keelson/internal/inherited/vet"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/spec"
)

const importKubeadmHelp = `Print the cluster file of a running cluster that kubeadm, KubeOne or Kubespray has made.

ADDRESS is that of one control-plane host. Keelson finds every Node and etcd member from there, and reads each over
SSH. It changes nothing. NAME=ADDRESS says where SSH finds a machine that it cannot reach at the cluster's address
for it. NAME is the Node's, or that address.

What cannot be carried is listed on standard error. No password or key is printed. A cluster that cannot be adopted
safely gives no file and exit code 3, with each reason and what to do first.`

const importKubeadmExamples = `  keelson import kubeadm --user ops 198.51.100.11 > cluster.yaml
  keelson import kubeadm --user ops cp-1.example.com web-1=203.0.113.21 > cluster.yaml`

// description is a running cluster as a cluster file, or why there is none.
type description struct {
	File     string         `json:"file"`
	Secrets  []carry.Secret `json:"secrets"`
	Notes    vet.Findings   `json:"notes"`
	Warnings []string       `json:"warnings"`
	Refusals vet.Findings   `json:"refusals"`
}

func (a *app) importKubeadmCommand() *cobra.Command {
	var options reconcile.ImportOptions
	command := &cobra.Command{
		Use:   "kubeadm ADDRESS [NAME=ADDRESS...]",
		Short: "Print the cluster file of a running kubeadm, KubeOne or Kubespray cluster",
		Long:  importKubeadmHelp, Example: importKubeadmExamples, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			if err := completeImport(&options, args); err != nil {
				return usageError{err}
			}
			options.Confirm = func(keys []reconcile.HostKey) error { return a.confirmNewKeys(command.Context(), keys) }
			imported, err := a.importRunning(command.Context(), options)
			if err != nil {
				return err
			}
			return a.showDescription(imported)
		},
	}
	set := command.Flags()
	set.StringVar(&options.Name, "name", "", "the cluster's `name`, which cannot change later (default: kubeadm's)")
	set.StringVar(&options.SSH.User, "user", "",
		"the SSH `user`, who has sudo on the hosts (default: from ~/.ssh/config, else your own)")
	set.IntVar(&options.SSH.Port, "port", 0, "the SSH `port` (default: from ~/.ssh/config, else 22)")
	set.StringVar(&options.SSH.Bastion, "bastion", "", "a jump `host`, as [USER@]HOST[:PORT]")
	return command
}

// completeImport reads the arguments, and has Parse judge them and the flags before any host is contacted.
func completeImport(options *reconcile.ImportOptions, args []string) error {
	if len(args) == 0 {
		return errors.New("name one control-plane host, as in `keelson import kubeadm --user ops ADDRESS`")
	}
	options.Address, options.Addresses = strings.TrimSpace(args[0]), map[string]string{}
	for _, arg := range args[1:] {
		name, address, paired := strings.Cut(arg, "=")
		if name = strings.ToLower(strings.TrimSpace(name)); !paired || name == "" {
			return fmt.Errorf("%q is not NAME=ADDRESS; one host is enough, since Keelson finds the others", arg)
		}
		options.Addresses[name] = strings.TrimSpace(address)
	}
	if isRegular(options.Address) {
		return fmt.Errorf("%s is a file; this command reads the running cluster, so name a control-plane host",
			options.Address)
	}
	for _, address := range slices.AppendSeq([]string{options.Address}, maps.Values(options.Addresses)) {
		if err := checkLogin(*options, address); err != nil {
			return err
		}
	}
	return nil
}

func checkLogin(options reconcile.ImportOptions, address string) error {
	trial := spec.Cluster{
		APIVersion: spec.APIVersion, Kind: spec.Kind, Name: cmp.Or(options.Name, "main"), SSH: options.SSH,
		Kubernetes: spec.Kubernetes{Version: spec.DefaultKubernetesVersion()},
		Hosts: []spec.Host{{
			Name: "first", Address: address, InternalAddress: netip.MustParseAddr("192.0.2.1"),
			Roles: []spec.Role{spec.RoleEtcd, spec.RoleControlPlane},
		}},
	}
	text, err := trial.Text()
	if err == nil {
		_, err = spec.Parse("", text)
	}
	problems, found := errors.AsType[spec.Errors](err)
	if !found {
		return err
	}
	first := problems[0]
	place := "--" + strings.TrimPrefix(first.Key, "ssh.")
	if strings.HasPrefix(first.Key, "hosts") {
		place = "ADDRESS"
	}
	return fmt.Errorf("%s: %s; %s", place, first.Message, strings.ReplaceAll(first.Remedy, "ssh.", "--"))
}

// importRunning needs neither a repository nor a state.
func (a *app) importRunning(ctx context.Context, wanted reconcile.ImportOptions) (*reconcile.Imported, error) {
	a.flags.needNoState()
	a.flags.options.Repo = ""
	options, err := a.options()
	if err != nil {
		return nil, err
	}
	r, err := reconcile.New(options)
	if err != nil {
		return nil, usageError{err}
	}
	defer r.Close()
	return r.Import(ctx, wanted)
}

// confirmNewKeys does not go by --yes, which was given before anyone knew which machines there are.
func (a *app) confirmNewKeys(ctx context.Context, keys []reconcile.HostKey) error {
	person := a.newInterview()
	if person == nil {
		return fmt.Errorf("%w: %s\nThere is no terminal to ask at. Add them to known_hosts, or give "+
			"--accept-new-host-keys", errDeclined, keysQuestion(keys))
	}
	return person.confirm(ctx, keysQuestion(keys), "yes")
}

func (a *app) showDescription(imported *reconcile.Imported) error {
	result := description{
		File: string(imported.File), Secrets: append([]carry.Secret{}, imported.Secrets...), Warnings: []string{},
		Notes:    append(vet.Findings{}, imported.Findings.Warnings()...),
		Refusals: append(vet.Findings{}, imported.Findings.Refusals()...),
	}
	if cluster, err := spec.Parse("", imported.File); err == nil {
		result.Warnings = cluster.WarningsOn(time.Now())
	}
	if err := show(a, result, func(page *page) { page.text.WriteString(result.File) }); err != nil {
		return err
	}
	var notes page
	result.explain(&notes)
	if _, err := fmt.Fprint(a.errOut, quote.Printable(strings.TrimLeft(notes.text.String(), "\n"))); err != nil {
		return err
	}
	if len(result.Refusals) > 0 {
		return exitRefused
	}
	return nil
}

func (d description) explain(page *page) {
	warnings := slices.Clone(d.Warnings)
	for _, note := range d.Notes {
		warnings = append(warnings, note.String())
	}
	page.warnings(warnings)
	if len(d.Refusals) > 0 {
		page.linef("\nThis cluster cannot be adopted as it is, so there is no cluster file:")
		for _, refusal := range d.Refusals {
			page.linef("  %s", refusal)
		}
		if slices.ContainsFunc(d.Refusals, func(f vet.Finding) bool { return f.Code == vet.Unread && f.Hosts != nil }) {
			page.linef("Where SSH finds a host at another address, add NAME=ADDRESS to the command.")
		}
		return
	}
	if len(d.Secrets) > 0 {
		page.linef("\nThese may hold secrets, so the file reads them from the environment. " +
			"Set them wherever Keelson runs:")
		for _, secret := range d.Secrets {
			page.linef("  %v", secret)
		}
	}
	page.linef("\nNothing was changed. Read the file and commit it, and then run `keelson adopt`.")
}
