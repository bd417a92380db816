package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"

	"keelson.dev/keelson/test/internal/lab"
)

// An order goes from `lab host` to `lab up`, which owns the hosts.
type order struct{ Host, Action string }

type reply struct{ Error string }

func send(ctx context.Context, o order) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", lab.ControlSocket)
	if err != nil {
		return fmt.Errorf("reach the lab: %w; start one with `lab up NAME...`, and run both as root", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := json.NewEncoder(conn).Encode(o); err != nil {
		return err
	}
	var r reply
	if err := json.NewDecoder(conn).Decode(&r); err != nil {
		return fmt.Errorf("wait for the lab's answer: %w", err)
	}
	if r.Error != "" {
		return errors.New(r.Error)
	}
	return nil
}

func serve(ctx context.Context, listener net.Listener, hosts []*lab.Host) error {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		}
		if err != nil {
			return err
		}
		go answer(ctx, conn, hosts)
	}
}

func answer(ctx context.Context, conn net.Conn, hosts []*lab.Host) {
	defer conn.Close()
	var o order
	err := json.NewDecoder(conn).Decode(&o)
	if err == nil {
		err = o.carryOut(ctx, hosts)
	}
	var r reply
	if err != nil {
		r.Error = err.Error()
	}
	_ = json.NewEncoder(conn).Encode(r) // fails only when nobody is left to tell
}

func (o order) carryOut(ctx context.Context, hosts []*lab.Host) error {
	var names []string
	for _, h := range hosts {
		if o.Host == h.Name || o.Host == h.Address.String() {
			return act(ctx, h, o.Action)
		}
		names = append(names, h.Name)
	}
	return fmt.Errorf("no host is named %q: choose from %v", o.Host, names)
}

func act(ctx context.Context, h *lab.Host, action string) error {
	switch action {
	case "off":
		return h.PowerOff(ctx)
	case "on":
		return h.PowerOn(ctx)
	case "reinstall":
		if err := h.Reinstall(ctx); err != nil {
			return err
		}
		return h.Trust(ctx)
	case "cut":
		return h.CutOff(ctx)
	case "reconnect":
		return h.Reconnect(ctx)
	}
	return fmt.Errorf("unknown action %q: use off, on, reinstall, cut or reconnect", action)
}
