package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/input"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/spec"
)

const convertsOnly = "This only converts the file. To take over a running cluster that kubeadm, Kubespray or RKE " +
	"has made,\nsee `keelson adopt --help`."

type conversion struct {
	File     string       `json:"file"`
	Notes    []spec.Error `json:"notes"`
	Warnings []string     `json:"warnings"`
}

type converter func(name string, data []byte, options spec.ImportOptions) (*spec.Imported, error)

func (a *app) importCommand() *cobra.Command {
	return group("import", "Make a cluster file of a running cluster, or of another installer's file",
		a.importKubeadmCommand(),
		a.importRKECommand(),
		a.converterCommand("eggo", "eggo's deploy file", convertsOnly, spec.ImportEggo),
		a.converterCommand("k0sctl", "k0sctl's file", convertsOnly, spec.ImportK0sctl),
		a.converterCommand("kubespray", "Kubespray's inventory", convertsOnly, spec.ImportKubespray),
	)
}

const adoptsRKE = "To take over the running cluster, commit the result and run `keelson adopt`. " +
	"For a new one, see --new-cluster."

func (a *app) importRKECommand() *cobra.Command {
	var fresh, open bool
	command := a.converterCommand("rke", "RKE's cluster.yml", adoptsRKE,
		func(name string, data []byte, options spec.ImportOptions) (*spec.Imported, error) {
			options.NewCluster, options.DropNetworkPolicy = fresh, open
			return spec.ImportRKE(name, data, options)
		})
	command.PreRunE = func(*cobra.Command, []string) error {
		if open && !fresh {
			return usagef("--drop-network-policy needs --new-cluster, since a running cluster keeps its plugin")
		}
		return nil
	}
	command.Flags().BoolVar(&fresh, "new-cluster", false,
		"leave out what only the running cluster needs, and replace Flannel with the built-in VXLAN")
	command.Flags().BoolVar(&open, "drop-network-policy", false,
		"with --new-cluster, replace Canal too, though NetworkPolicies are then not enforced")
	return command
}

// converterCommand ends its help and its notes with next, which says what the result is good for.
func (a *app) converterCommand(name, what, next string, convert converter) *cobra.Command {
	var version string
	command := &cobra.Command{
		Use: name + " FILE", Short: "Print a cluster file made from " + what, Args: takes(1, 1),
		Example: "  keelson import " + name + " old.yml --kubernetes-version " +
			spec.DefaultKubernetesVersion().String() + " > cluster.yaml",
		RunE: func(_ *cobra.Command, args []string) error {
			var options spec.ImportOptions
			if version != "" {
				if err := options.KubernetesVersion.UnmarshalText([]byte(version)); err != nil {
					return usagef("--kubernetes-version: %w; write all three numbers, as in 1.34.3", err)
				}
			}
			data, err := readToImport(args[0])
			if err != nil {
				return a.reject(args[0], err)
			}
			imported, err := convert(args[0], data, options)
			if err != nil {
				return a.reject(args[0], &bundle.InvalidError{Err: err})
			}
			return a.showImported(imported, next)
		},
	}
	command.Long = command.Short +
		".\n\nWhat is not carried over is listed on standard error. No password or key is printed.\n\n" + next
	command.Flags().StringVar(&version, "kubernetes-version", "",
		"the Kubernetes `version`, in place of the file's; needed where the file has none")
	return command
}

func readToImport(name string) ([]byte, error) {
	if err := checkFile(name); err != nil {
		return nil, err
	}
	data, err := input.ReadFile(name, input.Document)
	if err != nil {
		return nil, &bundle.InvalidError{Err: err}
	}
	return data, nil
}

func (a *app) showImported(imported *spec.Imported, next string) error {
	cluster, err := spec.Parse("the converted file", imported.File)
	if err != nil {
		return err
	}
	result := conversion{
		string(imported.File), append([]spec.Error{}, imported.Notes...), cluster.WarningsOn(time.Now()),
	}
	if err := show(a, result, func(page *page) { page.text.WriteString(result.File) }); err != nil {
		return err
	}
	var notes page
	for _, note := range result.Notes {
		notes.linef("%v", note)
	}
	notes.warnings(result.Warnings)
	notes.linef("\n%s", next)
	_, err = fmt.Fprint(a.errOut, quote.Printable(notes.text.String()))
	return err
}
