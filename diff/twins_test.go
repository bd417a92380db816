package diff_test

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"go.yaml.in/yaml/v3"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/loader"
)

// Every output of `plan --from` is made from the Plan, so equal plans give the same text, JSON, comment and exit code.
func TestLeavingTwinsOutChangesNoPlanAndNoState(t *testing.T) {
	t.Parallel()
	keys, ways := testKeys(), map[bool]int{}
	for i, sample := range slices.Concat(exampleFiles(t), scenarioFiles(t)) {
		random := rand.New(rand.NewPCG(uint64(i), 0))
		text, base, err := sample.withWorkers(t, random)
		if err != nil {
			// Scenarios have files that are invalid, or have no room for more Nodes.
			if sample.name != "cluster.yaml" {
				t.Errorf("%s: %v", sample.name, err)
			}
			continue
		}
		if !reflect.DeepEqual(diff.StateOfEachHost(base, keys, epoch), diff.StateOf(base, keys, epoch)) {
			t.Fatalf("the states differ for\n%s", text)
		}
		target := *base
		target.Commit = "newer"
		in := diff.Input{
			Target: &target, Keys: keys, Now: epoch, Began: epoch, Retry: true, WorkersOnly: random.IntN(4) == 0,
		}
		short, taken := diff.PlanUnchanged(base, in)
		ways[taken]++
		if long := diff.PlanInFull(base, in); taken && !reflect.DeepEqual(long, short) {
			t.Fatalf("in full, the plan is\n%+v\nand without twins\n%+v\nfor\n%s", long, short, text)
		}
	}
	t.Logf("%d files took the short way, and %d the long one", ways[true], ways[false])
	if ways[true] < 200 || ways[false] < 20 {
		t.Error("too few files took one of the ways")
	}
}

func TestAnEditToOneTwinIsPlanned(t *testing.T) {
	f := large(8)
	base := mustLoad(t, f)
	f.hosts[7].more = "labels: {rack: b}"
	plan := diff.PlanFrom(base, diff.Input{Target: mustLoad(t, f), Keys: testKeys(), Now: epoch, Began: epoch})
	if len(plan.Steps) != 1 || plan.Steps[0].String() != "label h00007" {
		t.Errorf("the steps are %v", plan.Steps)
	}
}

// sampleFile is a cluster file in its repository.
type sampleFile struct {
	tree fstest.MapFS
	name string
}

func exampleFiles(t *testing.T) (samples []sampleFile) {
	examples, tree := os.DirFS("../examples"), fstest.MapFS{}
	expect.OK(t, fs.WalkDir(examples, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		tree[name] = &fstest.MapFile{Data: expect.Must(fs.ReadFile(examples, name))}
		if path.Base(name) == "cluster.yaml" {
			// Each gets other workers several times.
			samples = append(samples, slices.Repeat([]sampleFile{{tree, name}}, 4)...)
		}
		return nil
	}))
	return samples
}

// scenarioFiles makes only the scenarios' edits, and gives each file that they plan once.
func scenarioFiles(t *testing.T) (samples []sampleFile) {
	seen := map[string]bool{}
	for _, name := range expect.Must(filepath.Glob("testdata/*.txt")) {
		s := newScenario()
		for line := range strings.SplitSeq(string(expect.Must(os.ReadFile(name))), "\n") {
			switch verb, _, _ := strings.Cut(line, " "); verb {
			case "===":
				s.file = newFile()
			case "set", "unset", "file", "host", "drop":
				expect.OK(t, s.command(line))
			case "plan", "pass", "settle":
				if key := fmt.Sprint(s.file, s.file.beside); !seen[key] {
					seen[key], samples = true, append(samples, sampleFile{s.file.tree(), "cluster.yaml"})
				}
			}
		}
	}
	return samples
}

// workerKinds are the keys of workers, with NUMBER for what differs. The last two give each worker a warning or a hold.
var workerKinds = []string{
	"address: 198.18.0.NUMBER",
	"address: 198.18.0.NUMBER, labels: {serial: 'NUMBER'}, annotations: {note: 'NUMBER'}",
	"address: twin-NUMBER.example.com",
	"address: nat.example.com, ssh: {port: 2NUMBER}, internalAddress: 198.18.0.NUMBER",
	"address: 198.18.0.NUMBER, hold: true",
	"address: 198.18.0.NUMBER, taints: [{key: gpu, effect: NoExecute}]",
	"address: 198.18.0.NUMBER, image: other",
	"address: 198.18.0.NUMBER, sysctls: {vm.swappiness: 1}, components: {kubelet: {config: {maxPods: 50}}}",
	"address: 198.18.0.NUMBER, components: {etcd: {extraArgs: {log-level: warn}}}",
	"address: 198.18.0.NUMBER, components: {containerd: {config: {plugins: {io.containerd.cri.v1.runtime: " +
		"{containerd: {runtimes: {gpu: {privileged_without_host_devices: true}}}}}}}}",
}

// withWorkers loads the file with more workers, of two kinds, whose names sort among the others'.
func (s sampleFile) withWorkers(t *testing.T, random *rand.Rand) ([]byte, *bundle.Bundle, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(s.tree[s.name].Data, &document); err != nil {
		return nil, nil, err
	}
	top := document.Content[0].Content
	hosts := top[1+slices.IndexFunc(top, func(key *yaml.Node) bool { return key.Value == "hosts" })]
	kinds := []int{random.IntN(len(workerKinds)), random.IntN(len(workerKinds))}
	for i := range 3 + random.IntN(3) {
		keys := strings.ReplaceAll(workerKinds[kinds[i%2]], "NUMBER", fmt.Sprint(100+i))
		var worker yaml.Node
		expect.OK(t, yaml.Unmarshal(
			fmt.Appendf(nil, "{name: %c-twin-%d, roles: [worker], %s}", 'a'+random.IntN(26), i, keys), &worker))
		hosts.Content = append(hosts.Content, worker.Content[0])
	}
	text, tree := expect.Must(yaml.Marshal(&document)), maps.Clone(s.tree)
	tree[s.name] = &fstest.MapFile{Data: text}
	loaded, err := loader.Loader{}.Commit(t.Context(), tree, s.name, s.name)
	return text, loaded, err
}
