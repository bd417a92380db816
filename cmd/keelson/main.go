// Command keelson keeps a Kubernetes cluster on your own machines equal to one
// file in git. This package turns flags into calls, and results into text, JSON and exit codes.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	_ "time/tzdata" // A container or a small host may have no time zones of its own.

	"github.com/spf13/cobra"
)

// app is what every command shares.
type app struct {
	in          io.Reader
	out, errOut io.Writer
	flags       flags
	// command is the one that runs.
	command *cobra.Command
}

func main() { os.Exit(run()) }

func run() int {
	// Helm's library writes values, decrypted ones too, to this logger. Keelson itself does not use it.
	log.SetOutput(io.Discard)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once, which any pass survives.
	context.AfterFunc(ctx, stop)
	a := &app{in: os.Stdin, out: os.Stdout, errOut: os.Stderr}
	return int(a.execute(ctx, os.Args[1:]))
}

func (a *app) execute(ctx context.Context, args []string) exitCode {
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetIn(a.in)
	root.SetOut(a.out)
	root.SetErr(a.errOut)
	began := false
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		a.command = command
		err := a.flags.complete(command.Flags())
		if a.flags.markdown() && command.Annotations[writesMarkdown] == "" {
			err = errors.Join(err, fmt.Errorf("only `keelson plan` writes markdown; give `%s` --output text or json",
				command.CommandPath()))
		}
		began = err == nil
		if began {
			a.locate(command.Context())
			if err = a.flags.pickCluster(); err == nil {
				a.noteUncommitted(command)
			}
		}
		return err
	}
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !began {
		err = usageError{err}
	}
	return report(a.errOut, command, err)
}

func (a *app) rootCommand() *cobra.Command {
	root := group("keelson", "Keep a Kubernetes cluster on your own machines equal to one file in git",
		a.versionCommand())
	heading := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
		}
		root.AddCommand(commands...)
	}
	heading("Get started:", a.initCommand(), a.importCommand(), a.trustCommand(), a.checkCommand(), a.adoptCommand(),
		a.schemaCommand(), a.manCommand())
	heading("Apply the cluster file:", a.validateCommand(), a.planCommand(), a.stageCommand(), a.reconcileCommand())
	heading("Look at the cluster:", a.statusCommand(), a.logsCommand(), a.sshCommand(), a.kubeconfigCommand(),
		a.stateCommand(), a.supportCommand())
	heading("Steer the loop:", a.approveCommand(), a.pauseCommand(), a.resumeCommand(), a.retryCommand(),
		a.cancelCommand(), a.forgetCommand())
	heading("Maintain the cluster:", a.rebootCommand(), a.certsCommand(), a.snapshotCommand(), a.etcdCommand(),
		a.destroyCommand())
	root.Long = root.Short + `.

Nearly every flag is also an environment variable: --ssh-key is KEELSON_SSH_KEY.

Exit codes: 0 done, 1 failed, 2 wrong usage or an invalid cluster file, 3 refused,
4 some hosts failed or work waits, 5 there are changes (plan --exit-code).`
	root.SilenceErrors, root.SilenceUsage = true, true
	root.Version = thisBuild().String()
	root.SetVersionTemplate("{{.Version}}\n")
	a.flags.declare(root.PersistentFlags())
	return root
}

// takes limits the number of a command's arguments. Its error shows what they are.
func takes(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		usage := strings.TrimSuffix(command.UseLine(), " [flags]")
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; the command is `%s`", usage)
		case len(args) > most && command.Flags().Changed("path") && isRegular(args[most]):
			return fmt.Errorf("unexpected argument %q; if the shell has expanded a pattern, put that in quotes, as in "+
				"--path 'clusters/*/cluster.yaml'", args[most])
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q; the command is `%s`", args[most], usage)
		}
		return nil
	}
}

// group is a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2}
	parent.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return command.Help()
		}
		if near := command.SuggestionsFor(args[0]); len(near) > 0 {
			return usagef("there is no command %q; did you mean %q?", args[0], near[0])
		}
		return usagef("there is no command %q", args[0])
	}
	parent.AddCommand(commands...)
	return parent
}
