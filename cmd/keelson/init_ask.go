package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"keelson.dev/keelson/internal/quote"
)

var errNothingWritten = fmt.Errorf("%w; nothing was written", errDeclined)

// ask repeats a question until take accepts the answer. An empty answer stands for the usual one.
func (v *interview) ask(ctx context.Context, question, usual string, take func(answer string) error) error {
	if usual != "" {
		question += " [" + usual + "]"
	}
	for {
		fmt.Fprintf(v.out, "%s: ", question)
		answer, given := v.line(ctx)
		if !given {
			return errNothingWritten
		}
		err := take(cmp.Or(answer, usual))
		if err == nil {
			return nil
		}
		fmt.Fprintln(v.out, quote.Printable(indented(err.Error())))
	}
}

func (v *interview) agree(ctx context.Context, question string) error {
	var refusal error
	err := v.ask(ctx, question, "no", func(answer string) error {
		switch strings.ToLower(answer) {
		case "y", "yes":
		case "n", "no":
			refusal = errNothingWritten
		default:
			return errors.New("answer yes or no")
		}
		return nil
	})
	return cmp.Or(err, refusal)
}

// complete asks for the hosts, and for each setting that has no flag.
func (v *interview) complete(ctx context.Context, file *draft, given func(flag string) bool) error {
	fmt.Fprintln(v.out, "Enter takes the answer in brackets. Nothing is written before the last question.")
	for _, setting := range []struct {
		flag, key, question string
		value               *string
	}{
		{"name", "name", "Name of the cluster", &file.Name},
		{"kubernetes-version", "kubernetes", "Kubernetes version", &file.Version},
		{"user", "ssh", "SSH user with sudo (Enter leaves it to ~/.ssh/config)", &file.User},
	} {
		if given(setting.flag) {
			continue
		}
		if err := v.askText(ctx, file, setting.question, setting.key, setting.value); err != nil {
			return err
		}
	}
	err := v.ask(ctx, "Addresses of the hosts, with spaces between them", "", func(answer string) error {
		words := strings.Fields(strings.ReplaceAll(answer, ", ", " "))
		if len(words) == 0 {
			return errors.New("a cluster needs a host; give a name or an IPv4 address, such as 198.51.100.11")
		}
		if err := file.setHosts(words); err != nil {
			return err
		}
		return file.faults("hosts[")
	})
	if err != nil {
		return err
	}
	return v.askHosts(ctx, file)
}

func (v *interview) askText(ctx context.Context, file *draft, question, key string, value *string) error {
	return v.ask(ctx, question, *value, func(answer string) error {
		*value = answer
		return file.faults(key)
	})
}

func (v *interview) askHosts(ctx context.Context, file *draft) error {
	for i := range file.Hosts {
		if host := &file.Hosts[i]; !host.nameGiven {
			if err := v.askText(ctx, file, "Name of "+host.Address, "hosts[", &host.Name); err != nil {
				return err
			}
		}
	}
	for again := false; ; again = true {
		for i := range file.Hosts {
			host := &file.Hosts[i]
			if host.rolesGiven && !again {
				continue
			}
			err := v.ask(ctx, "Roles of "+host.Name, roleList(host.Roles), func(answer string) (err error) {
				host.Roles, err = readRoles(answer)
				return err
			})
			if err != nil {
				return err
			}
		}
		// Only all the answers together can lack a role.
		lacking := file.faults("hosts")
		if lacking == nil {
			return nil
		}
		fmt.Fprintln(v.out, indented(lacking.Error()))
	}
}
