package spec_test

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func manyHosts(count int) string {
	var text strings.Builder
	text.WriteString("apiVersion: keelson.dev/v1\nkind: Cluster\nname: big\nkubernetes: {version: 1.34.3}\n" +
		"network: {podCIDR: 10.128.0.0/9}\nhosts:\n")
	for i := range count {
		roles := "worker"
		if i < 3 {
			roles = "etcd, controlplane"
		}
		fmt.Fprintf(&text, "  - {name: host-%d, address: 198.18.%d.%d, roles: [%s], labels: {rack: r%[2]d}}\n",
			i, i/250, 1+i%250, roles)
	}
	return text.String()
}

// doubling has anchors of which each holds the one before it twice.
func doubling(first, next string, levels int) string {
	text := "x-0: &a0 " + first + "\n"
	for i := 1; i <= levels; i++ {
		text += fmt.Sprintf("x-%d: &a%[1]d %s\n", i, strings.ReplaceAll(next, "*", "*a"+strconv.Itoa(i-1)))
	}
	return text
}

// Work is measured in bytes allocated, which does not depend on the machine's load.
func TestPastALimitComesACheapRefusal(t *testing.T) {
	const budget = 128 << 20
	for name, c := range map[string]struct{ text, want string }{
		"size":          {strings.Repeat("#", 8<<20+1), "limit of 8 MiB"},
		"nesting":       {"a: " + strings.Repeat("[", 65) + strings.Repeat("]", 65), "limit of 64 levels"},
		"open brackets": {strings.Repeat("[", 500_000), "limit of 64 levels"},
		"alias cycle":   {"a: &a [*a]", "limit of 64 levels"},
		"merge cycle":   {"a: &a {<<: *a}", "limit of 64 levels"},
		"values":        {"a: [" + strings.Repeat("1,", 4_000_000) + "]", "limit of 1000000 values"},
		"aliases":       {doubling("[a]", "[*, *]", 40), "limit of 1000000 values"},
		"merges":        {doubling("{a: b}", "{<<: [*, *]}", 25), "limit of 1000000 values"},
		"aliased text":  {doubling(strings.Repeat("a", 1<<20), "[*, *]", 6), "limit of 32 MiB"},
		"hosts":         {manyHosts(20_001), "limit of 20000"},
		"key":           {complete(strings.Repeat("k", 513) + ": a"), "limit of 512"},
		"files": {
			complete("components: {etcd: {files: [" + strings.Repeat("{path: /a, source: a},", 257) + "]}}"),
			"limit of 256",
		},
		"hook name": {
			complete("hooks: [{when: pre-join, run: a, name: " + strings.Repeat("n", 129) + "}]"), "limit of 128",
		},
		"annotations": {
			complete(hostWith + "name: a\n  address: a\n  annotations: {a: " + strings.Repeat("n", 256<<10) + "}"),
			"limit of 262144",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			problems := refuse(t, c.text)
			runtime.ReadMemStats(&after)
			if len(problems) != 1 || !strings.Contains(problems[0].Message, c.want) || len(problems.Error()) > 300 {
				t.Errorf("want one short problem with %q, got:\n%.1000s", c.want, problems.Error())
			}
			if spent := after.TotalAlloc - before.TotalAlloc; spent > budget {
				t.Errorf("the refusal took %d MiB", spent>>20)
			}
		})
	}
}

func TestAFloodOfProblemsIsCutShort(t *testing.T) {
	problems := refuse(t, complete("packages:\n  all:\n"+strings.Repeat("  - a b\n", 1500)))
	expect.Same(t, 1001, len(problems))
	expect.Same(t, "500 more problems are not shown", problems[1000].Message)
}

func TestTheLargestClusterIsRead(t *testing.T) {
	expect.Same(t, 20_000, len(parse(t, manyHosts(20_000)).Hosts))
}

func BenchmarkParse(b *testing.B) {
	for _, count := range []int{6, 500, 5000} {
		b.Run(fmt.Sprintf("hosts=%d", count), func(b *testing.B) {
			text := manyHosts(count)
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				parse(b, text)
			}
		})
	}
}
