package kube

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/internal/facts"
)

func decoded[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestDaemonsAreFoundWhereTheyRun(t *testing.T) {
	const ready = `status: {conditions: [{type: Ready, status: "True"}]}`
	for _, c := range []struct {
		name, deployment, pods, node string
		want                         facts.Daemon
	}{
		{
			name: "an OSD with no pod, by its selector",
			deployment: `{metadata: {labels: {app: rook-ceph-osd, ceph-osd-id: "3"}}, spec: {template: {spec: ` +
				`{nodeSelector: {kubernetes.io/hostname: w-1}}}}}`,
			node: "w-1", want: facts.Daemon{Kind: facts.OSD, ID: "3", Replicas: 1},
		},
		{
			name:       "an OSD on a claim, by its newer pod",
			deployment: `{metadata: {labels: {app: rook-ceph-osd, ceph-osd-id: "0", portable: "true"}}}`,
			pods: `[{spec: {nodeName: w-2}, ` + ready +
				`}, {metadata: {deletionTimestamp: "2030-01-01T00:00:00Z"}, spec: {nodeName: w-1}}]`,
			node: "w-2",
			want: facts.Daemon{Kind: facts.OSD, ID: "0", Replicas: 1, Portable: true, Pods: 2, Ready: true},
		},
		{
			name:       "an OSD that cannot find its disk",
			deployment: `{metadata: {labels: {app: rook-ceph-osd, ceph-osd-id: "0"}}}`,
			pods: `[{spec: {nodeName: w-1}, status: {initContainerStatuses: [{restartCount: 2, state: ` +
				`{waiting: {reason: CrashLoopBackOff}}}]}}]`,
			node: "w-1", want: facts.Daemon{Kind: facts.OSD, ID: "0", Replicas: 1, Pods: 1, Crashing: true},
		},
		{
			name:       "an OSD that crashed long ago, and waits for its image",
			deployment: `{metadata: {labels: {app: rook-ceph-osd, ceph-osd-id: "0"}}}`,
			pods: `[{spec: {nodeName: w-1}, status: {containerStatuses: [{restartCount: 9, state: {waiting: ` +
				`{reason: PodInitializing}}}]}}]`,
			node: "w-1", want: facts.Daemon{Kind: facts.OSD, ID: "0", Replicas: 1, Pods: 1},
		},
		{
			name: "an exporter that another has fenced",
			deployment: `{metadata: {labels: {app: rook-ceph-exporter, node_name: w-3, ` +
				`ceph.rook.io/do-not-reconcile: ""}}, spec: {replicas: 0}}`,
			node: "w-3", want: facts.Daemon{Kind: facts.Exporter, ID: "w-3", Fenced: true},
		},
		{
			// The annotation is stored on the cluster: later releases must read this text.
			name: "a parked monitor, by version 1 of the annotation",
			deployment: `{metadata: {labels: {app: rook-ceph-mon, mon: a, ceph.rook.io/do-not-reconcile: "true"},
				annotations: {keelson.dev/parked: '{"formatVersion":1,"node":"w-1","replicas":2}'}},
					spec: {replicas: 0}}`,
			node: "w-1", want: facts.Daemon{Kind: facts.Monitor, ID: "a", Replicas: 2, Parked: true},
		},
	} {
		node, got, err := describeDaemon(decoded[appsv1.Deployment](t, strings.ReplaceAll(c.deployment, "\t", " ")),
			decoded[[]corev1.Pod](t, c.pods))
		if err != nil || node != c.node || got != c.want {
			t.Errorf("%s: got %#v on %q, and %v", c.name, got, node, err)
		}
	}
}

func TestANewerParkedAnnotationIsRefused(t *testing.T) {
	_, _, err := describeDaemon(decoded[appsv1.Deployment](t,
		`{metadata: {annotations: {keelson.dev/parked: '{"formatVersion":2}'}}}`), nil)
	if err == nil || !strings.Contains(err.Error(), "newer Keelson") {
		t.Errorf("got %v", err)
	}
}

func TestTheTemplateIsFilledInAndNeverForces(t *testing.T) {
	const template = `{"parameters": [{"name": "FAILED_OSD_IDS"}, {"name": "FORCE_OSD_REMOVAL", "value": "true"},
		{"name": "MORE", "value": "a\"b"}],
		"objects": [{"kind": "Job", "spec": {"template": {"spec": {
			"containers": [{"args": ["${FAILED_OSD_IDS}", "${FORCE_OSD_REMOVAL}", "${MORE}"]}]}}}}]}`
	job, err := jobFromTemplate([]byte(template), "1,2")
	if err != nil {
		t.Fatal(err)
	}
	if got := job.Spec.Template.Spec.Containers[0].Args; !slices.Equal(got, []string{"1,2", "false", `a"b`}) {
		t.Errorf("the arguments are %q", got)
	}
	for _, wrong := range []string{
		`{}`,
		strings.ReplaceAll(template, "Job", "Pod"),
		strings.ReplaceAll(template, "FAILED_OSD_IDS", "FAILED_OSD_ID"),
	} {
		if _, err := jobFromTemplate([]byte(wrong), "1"); err == nil {
			t.Errorf("no error for %s", wrong)
		}
	}
}
