package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/state"
)

const (
	// A canary only tries where a monitor could run.
	daemonSelector = "app in (rook-ceph-osd,rook-ceph-mon,rook-ceph-crashcollector,rook-ceph-exporter),!mon_canary"
	// fenceLabel keeps Rook's operator from scaling a Deployment up, and from failing a monitor over.
	fenceLabel       = "ceph.rook.io/do-not-reconcile"
	parkedAnnotation = ownPrefix + "parked"
	parkedFormat     = 1
	// crashes is how often a container must have restarted to count as unable to start.
	crashes = 2
)

// parkedNote repeats the state's record on the Deployment itself, for when the state is lost.
type parkedNote struct {
	FormatVersion int    `json:"formatVersion"`
	Node          string `json:"node"`
	Replicas      int32  `json:"replicas"`
	Fenced        bool   `json:"fenced,omitempty"`
}

// Daemons lists the Deployments of every CephCluster by Node; those on none stand under "". It does not retry.
func (r Rook) Daemons(ctx context.Context) (map[string][]facts.Daemon, error) {
	byNode := map[string][]facts.Daemon{}
	err := once(ctx, "list Rook's daemons", func(ctx context.Context) error {
		reports, err := r.cephReports(ctx, "")
		for namespace := range reports {
			err = cmp.Or(err, r.placeDaemons(ctx, namespace, byNode))
		}
		return err
	})
	for _, daemons := range byNode {
		slices.SortFunc(daemons, func(a, b facts.Daemon) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(b.Kind, a.Kind), len(a.ID)-len(b.ID),
				cmp.Compare(a.ID, b.ID))
		})
	}
	return byNode, err
}

func (r Rook) placeDaemons(ctx context.Context, namespace string, byNode map[string][]facts.Daemon) error {
	options := metav1.ListOptions{LabelSelector: daemonSelector}
	deployments, err := r.client.typed.AppsV1().Deployments(namespace).List(ctx, options)
	if err != nil {
		return err
	}
	pods, err := r.client.typed.CoreV1().Pods(namespace).List(ctx, options)
	if err != nil {
		return err
	}
	podsOf := map[daemonKey][]corev1.Pod{}
	for _, pod := range pods.Items {
		// One that was evicted long ago stays until it is collected.
		if !podEnded(pod) || pod.DeletionTimestamp != nil {
			podsOf[keyOf(pod.Labels)] = append(podsOf[keyOf(pod.Labels)], pod)
		}
	}
	for _, deployment := range deployments.Items {
		if deployment.DeletionTimestamp != nil {
			continue
		}
		node, daemon, err := describeDaemon(deployment, podsOf[keyOf(deployment.Labels)])
		if err != nil {
			return err
		}
		byNode[node] = append(byNode[node], daemon)
	}
	return nil
}

type daemonKey struct {
	kind facts.DaemonKind
	id   string
}

func keyOf(labels map[string]string) daemonKey {
	switch kind := facts.DaemonKind(strings.TrimPrefix(labels["app"], "rook-ceph-")); kind {
	case facts.OSD:
		return daemonKey{kind, labels["ceph-osd-id"]}
	case facts.Monitor:
		return daemonKey{kind, labels["mon"]}
	default:
		return daemonKey{kind, labels["node_name"]}
	}
}

func describeDaemon(deployment appsv1.Deployment, pods []corev1.Pod) (node string, daemon facts.Daemon, err error) {
	key := keyOf(deployment.Labels)
	daemon = facts.Daemon{
		Namespace: deployment.Namespace, Name: deployment.Name, UID: string(deployment.UID), Kind: key.kind, ID: key.id,
		Portable: deployment.Labels["portable"] == "true", Replicas: *cmp.Or(deployment.Spec.Replicas, new(int32(1))),
		Pods: len(pods),
	}
	_, daemon.Fenced = deployment.Labels[fenceLabel]
	for _, pod := range pods {
		if node == "" || pod.DeletionTimestamp == nil {
			node = cmp.Or(pod.Spec.NodeName, node)
		}
		daemon.Ready = daemon.Ready || podReady(pod)
		daemon.Crashing = daemon.Crashing || slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses,
			pod.Status.ContainerStatuses), crashLooping)
	}
	var note parkedNote
	if text, parked := deployment.Annotations[parkedAnnotation]; parked {
		if err := json.Unmarshal([]byte(text), &note); err != nil || note.FormatVersion != parkedFormat {
			return "", daemon, fmt.Errorf("the annotation %s of Deployment %s/%s is damaged, or from a newer Keelson",
				parkedAnnotation, daemon.Namespace, daemon.Name)
		}
		daemon.Parked = true
		daemon.Replicas = note.Replicas
		daemon.Fenced = note.Fenced
	}
	return cmp.Or(note.Node, deployment.Labels["node_name"], node,
		deployment.Spec.Template.Spec.NodeSelector[corev1.LabelHostname]), daemon, nil
}

// crashLooping does not go by the count alone, which a pod keeps through its host's reinstall.
func crashLooping(status corev1.ContainerStatus) bool {
	return status.RestartCount >= crashes && status.State.Waiting != nil &&
		status.State.Waiting.Reason == "CrashLoopBackOff"
}

// Park fences a Deployment off from Rook's operator and scales it to zero, in one write.
func (r Rook) Park(ctx context.Context, node string, recorded state.Deployment) error {
	note, err := json.Marshal(parkedNote{parkedFormat, node, recorded.Replicas, recorded.Fenced})
	if err != nil {
		return err
	}
	return r.editDeployment(ctx, "scale down", recorded, func(deployment *appsv1.Deployment) {
		if !recorded.Fenced {
			metav1.SetMetaDataLabel(&deployment.ObjectMeta, fenceLabel, "true")
		}
		metav1.SetMetaDataAnnotation(&deployment.ObjectMeta, parkedAnnotation, string(note))
		deployment.Spec.Replicas = new(int32(0))
	})
}

// Unpark makes a Deployment as it was recorded, in one write.
func (r Rook) Unpark(ctx context.Context, recorded state.Deployment) error {
	return r.editDeployment(ctx, "scale up", recorded, func(deployment *appsv1.Deployment) {
		if !recorded.Fenced {
			delete(deployment.Labels, fenceLabel)
		}
		delete(deployment.Annotations, parkedAnnotation)
		deployment.Spec.Replicas = &recorded.Replicas
	})
}

// editDeployment does nothing where the Deployment is gone, or another has taken its name.
func (r Rook) editDeployment(
	ctx context.Context, verb string, recorded state.Deployment, edit func(*appsv1.Deployment),
) error {
	deployments := r.client.typed.AppsV1().Deployments(recorded.Namespace)
	return retry(ctx, verb+" Deployment "+recorded.Namespace+"/"+recorded.Name, func(ctx context.Context) error {
		deployment, err := deployments.Get(ctx, recorded.Name, metav1.GetOptions{})
		if err != nil || string(deployment.UID) != recorded.UID {
			return ignoreMissing(err)
		}
		after := deployment.DeepCopy()
		edit(after)
		patch, err := mergePatch(deployment, after, true)
		if err != nil {
			return err
		}
		_, err = deployments.Patch(ctx, recorded.Name, types.MergePatchType, patch,
			metav1.PatchOptions{FieldManager: fieldManager})
		return ignoreMissing(err)
	})
}
