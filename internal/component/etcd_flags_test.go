package component_test

import (
	"regexp"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

func withEtcdArgs(args string) *world {
	w := newWorld("")
	w.Spec.Components = spec.Components{spec.ComponentEtcd: {ExtraArgs: map[string]spec.ArgValues{}}}
	for arg := range strings.FieldsSeq(args) {
		name, value, _ := strings.Cut(arg, "=")
		w.Spec.Components[spec.ComponentEtcd].ExtraArgs[name] = spec.ArgValues{value}
	}
	return w
}

func TestEtcdIsTunedByItsRelease(t *testing.T) {
	const (
		oldCheck, oldNotify = "experimental-initial-corrupt-check=", "experimental-watch-progress-notify-interval="
		check, notify       = "feature-gates=InitialCorruptCheck=", "watch-progress-notify-interval="
		count               = " snapshot-count=10000 "
	)
	tuning := regexp.MustCompile(`(experimental|feature-gates|snapshot-count|watch-progress)[^\s"]*`)
	for _, c := range []struct{ version, given, want string }{
		{"3.4.10", "", oldCheck + "true" + count},
		{"3.5.16", "", oldCheck + "true " + oldNotify + "5s" + count},
		{"3.6.5", "", check + "true" + count + notify + "5s"},
		{"3.7.0", "", check + "true" + count + notify + "5s"},
		{
			"3.5.16", oldCheck + "false snapshot-count=7 " + oldNotify + "1m",
			oldCheck + "false " + oldNotify + "1m snapshot-count=7",
		},
		{"3.6.5", oldCheck + "true " + oldNotify + "1m", oldCheck + "true " + oldNotify + "1m" + count},
		{"3.6.5", check + "false " + notify + "1m", check + "false" + count + notify + "1m"},
		{
			"3.6.5", "feature-gates=CompactHashCheck=true",
			check + "true feature-gates=CompactHashCheck=true" + count + notify + "5s",
		},
	} {
		w := withEtcdArgs(c.given)
		w.machine.EtcdVersion = expect.Must(spec.ParseVersion(c.version))
		expect.Same(t, strings.Fields(c.want),
			tuning.FindAllString(string(w.render(component.Etcd).Files[0].Content), -1))
	}
}

func TestEtcdQuotaIsReadAsEtcdReadsIt(t *testing.T) {
	for value, want := range map[string]int64{"8192": 8192, "0x2000": 8192, "0": 2 << 30, "-1": -1, "8Gi": 2 << 30} {
		w := withEtcdArgs("quota-backend-bytes=" + value)
		expect.Same(t, want, component.EtcdQuota(w.Spec, w.machine.Entry))
	}
}
