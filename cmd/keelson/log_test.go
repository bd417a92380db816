package main

import (
	"log/slog"
	"strings"
	"testing"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

func TestAJSONLogHasOneLineForEachEvent(t *testing.T) {
	var out strings.Builder
	log := jsonLog{
		Logger: slog.New(slog.NewJSONHandler(&out, &slog.HandlerOptions{
			ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
				if attr.Key == slog.TimeKey {
					return slog.Attr{}
				}
				return attr
			},
		})),
	}
	failed := adding("w-1", state.StepFailed)
	failed.Reason, failed.Error = "", "\x1b[31mno kubelet\nits journal"
	log.Plan(&diff.Plan{ID: "0123", Commit: "c1", Steps: []*step.Step{{Op: &op.Gate{}}, {Op: &op.Add{}}}})
	log.Step(adding("w-1", state.StepRunning), "uploading")
	log.Step(failed, "")
	log.Pass(state.Pass{
		Outcome: state.Partial, Held: []state.HeldWork{{Work: "addons", Kind: "waiting", Reason: "no worker"}},
		Hosts: []state.HostResult{{Name: "cp-1"}, {Name: "w-1", Result: state.HostFailed, Cause: "no kubelet"}},
	})
	same(t, out.String(),
		`{"level":"INFO","msg":"plan","plan":"0123","commit":"c1","steps":1}`,
		`{"level":"INFO","msg":"step","action":"add","host":"w-1","role":"worker","status":"running","reason":"the `+
			`commit adds this host","detail":"uploading"}`,
		`{"level":"ERROR","msg":"step","action":"add","host":"w-1","role":"worker","status":"failed",`+
			`"error":"\u001b[31mno kubelet\nits journal","seconds":3}`,
		`{"level":"WARN","msg":"host","host":"w-1","result":"failed","cause":"no kubelet"}`,
		`{"level":"INFO","msg":"held","work":"addons","kind":"waiting","reason":"no worker"}`,
		`{"level":"WARN","msg":"pass","outcome":"partial","steps":0,"seconds":0}`)
}
