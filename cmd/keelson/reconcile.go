package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/internal/input"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/reconcile/daemon"
	"keelson.dev/keelson/state"
)

// serviceFlags are those of a run that nobody watches.
type serviceFlags struct {
	once                          bool
	interval                      time.Duration
	listen, notify, logFormat     string
	webhookSecretFile, notifyFile string
	pageTokenFile                 string
}

func (a *app) reconcileCommand() *cobra.Command {
	var f serviceFlags
	options := &a.flags.options
	command := &cobra.Command{
		Use: "reconcile", Short: "Watch the repository and apply it, until stopped", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			switch f.logFormat {
			case "text":
				progress := a.watchProgress()
				defer progress.close()
				return a.reconcile(command.Context(), f, slog.New(plainLog{progress: progress}), progress,
					a.textOutputs(progress, f.once))
			case "json":
				return a.reconcileWithJSONLog(command, f)
			}
			return usagef("--log-format is text or json, not %q", f.logFormat)
		},
	}
	set := command.Flags()
	set.BoolVar(&f.once, "once", false, "run one pass to its end, and exit")
	set.DurationVar(&f.interval, "interval", 30*time.Second, "the longest time between two passes")
	set.BoolVar(&options.WorkersOnly, "workers-only", false, "change no etcd or control-plane component")
	set.BoolVar(&options.KeepFailed, "keep-failed", false, "leave hosts that failed to join as they are, for debugging")
	set.StringVar(&f.listen, "listen", "", "serve the status page, health checks, metrics and the webhook at this "+
		"`[HOST:]PORT`; a port alone is on loopback")
	set.StringVar(&f.pageTokenFile, "page-token-file", "",
		"a `file` with the token that opens the status page, also to other machines (or set KEELSON_PAGE_TOKEN)")
	set.StringVar(&f.webhookSecretFile, "webhook-secret-file", "",
		"a `file` with the secret of /webhook (or set KEELSON_WEBHOOK_SECRET)")
	set.StringVar(&f.notify, "notify", "",
		"post failures, refusals and completions to this Slack `URL`; KEELSON_NOTIFY keeps it off the command line")
	set.StringVar(&f.notifyFile, "notify-file", "", "a `file` with the URL of --notify")
	set.StringVar(&f.logFormat, "log-format", "text", "the `format` of the log: text or json")
	return command
}

// reconcile shows its passes on one, or where --path is a pattern, on several.
func (a *app) reconcile(
	ctx context.Context, f serviceFlags, log *slog.Logger, one daemon.Output, several outputs,
) error {
	options, err := f.options()
	if err = errors.Join(err, positive("interval", f.interval)); err != nil {
		return err
	}
	options.Log = log
	options.Interval = f.interval
	a.flags.needRepo()
	if a.flags.several() {
		return a.reconcileSeveral(ctx, f.once, options, several)
	}
	a.flags.options.Observer, options.Ended = one, one.Pass
	return a.with(func(r *reconcile.Reconciler) error {
		service, err := daemon.New(r, options)
		if err != nil {
			return usageError{err}
		}
		if !f.once {
			return service.Loop(ctx)
		}
		pass, err := service.Once(ctx)
		if err != nil {
			return err
		}
		one.Pass(pass)
		return exitOf(pass.Outcome)
	})
}

// reconcileWithJSONLog also logs the error that it ends with, so that standard error holds nothing but JSON.
func (a *app) reconcileWithJSONLog(command *cobra.Command, f serviceFlags) error {
	log := slog.New(slog.NewJSONHandler(a.errOut, nil))
	var said strings.Builder
	err := a.reconcile(command.Context(), f, log, a.jsonOutput(log, a.showPass), a.jsonOutputs(log, f.once))
	code := report(&said, command, err)
	if said.Len() > 0 {
		log.Error("exit", "code", int(code), "error", strings.TrimSpace(strings.TrimPrefix(said.String(), "keelson: ")))
	}
	return code
}

func (a *app) jsonOutput(to *slog.Logger, result func(state.Pass) error) daemon.Output {
	log := jsonLog{Logger: to}
	if a.printsResults() {
		log.result = result
	}
	if a.flags.timings {
		return timedLog{log}
	}
	return log
}

// printsResults is false where text would be mixed into a JSON log, or fill a service's.
func (a *app) printsResults() bool {
	is := func(flag, value string) bool { return a.command.Flag(flag).Value.String() == value }
	return !is("log-format", "json") || a.flags.json() || is("once", "true") && !sameFile(a.out, a.errOut)
}

func (f serviceFlags) options() (options daemon.Options, err error) {
	if options.Notify, err = secretOf(f.notify, "--notify", f.notifyFile, "--notify-file"); err != nil {
		return options, err
	}
	if f.once {
		// The variables may be meant for the loop, in an environment that both share.
		if f.listen != "" && f.listen != strings.TrimSpace(os.Getenv("KEELSON_LISTEN")) {
			err = usagef("--listen is for the loop; leave it out, or leave out --once")
		}
		return options, err
	}
	options.Listen = f.listen
	options.PageToken, err = secretOf(os.Getenv("KEELSON_PAGE_TOKEN"), "KEELSON_PAGE_TOKEN", f.pageTokenFile,
		"--page-token-file")
	if err != nil {
		return options, err
	}
	options.WebhookSecret, err = secretOf(os.Getenv("KEELSON_WEBHOOK_SECRET"), "KEELSON_WEBHOOK_SECRET",
		f.webhookSecretFile, "--webhook-secret-file")
	return options, err
}

// secretOf takes a secret that is given either as it is, or in a file.
func secretOf(value, valueName, file, fileFlag string) (string, error) {
	if file == "" {
		return value, nil
	}
	if value != "" {
		return "", usagef("give %s or %s, not both", valueName, fileFlag)
	}
	data, err := input.ReadFile(fromHome(file), input.Small)
	if failure, failed := errors.AsType[*os.PathError](err); failed {
		// The path is not quoted: it may be the secret, given by mistake.
		return "", usagef("%s takes the path of a file that can be read: %w", fileFlag, failure.Err)
	}
	value = strings.TrimSpace(string(input.Text(data)))
	if value == "" {
		return "", usagef("the file of %s is empty", fileFlag)
	}
	return value, nil
}
