package kube

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

// RemovalJob names the Job that purges OSDs.
const RemovalJob = "keelson-osd-removal"

const removalTemplate = "ocs-osd-removal"

//go:embed rook_removal.yaml
var removalManifest []byte

// StartRemoval starts the Job that purges these OSDs, in place of any earlier one.
func (r Rook) StartRemoval(ctx context.Context, namespace string, ids []int) error {
	if err := r.DeleteRemoval(ctx, namespace); err != nil {
		return err
	}
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.Itoa(id)
	}
	return retry(ctx, "create Job "+namespace+"/"+RemovalJob, func(ctx context.Context) error {
		job, err := r.removal(ctx, namespace, strings.Join(texts, ","))
		if err != nil {
			return err
		}
		job.Name, job.Namespace = RemovalJob, namespace
		// A second attempt could meet a new OSD that has been given a purged one's ID.
		job.Spec.BackoffLimit = new(int32(0))
		// Without this, Rook deletes the OSD's claim too.
		container := &job.Spec.Template.Spec.Containers[0]
		container.Args = append(container.Args, "--preserve-pvc", "true")
		jobs := r.client.typed.BatchV1().Jobs(namespace)
		_, err = jobs.Create(ctx, job, metav1.CreateOptions{FieldManager: fieldManager})
		if apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	})
}

// removal is the Job from OpenShift Data Foundation's template, or else Rook's own.
func (r Rook) removal(ctx context.Context, namespace, ids string) (*batchv1.Job, error) {
	templates := schema.GroupVersionResource{Group: "template.openshift.io", Version: "v1", Resource: "templates"}
	template, err := r.client.dynamic.Resource(templates).Namespace(namespace).
		Get(ctx, removalTemplate, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return r.rookRemoval(ctx, namespace, ids)
	}
	if err != nil {
		return nil, err
	}
	text, err := template.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return jobFromTemplate(text, ids)
}

func (r Rook) rookRemoval(ctx context.Context, namespace, ids string) (*batchv1.Job, error) {
	operator, err := r.operator(ctx, namespace)
	if err != nil {
		return nil, err
	}
	var job batchv1.Job
	if err := yaml.UnmarshalStrict(removalManifest, &job); err != nil {
		return nil, err
	}
	pod := &job.Spec.Template.Spec
	pod.Tolerations = operator.Spec.Tolerations
	if operator.Namespace == namespace {
		pod.ImagePullSecrets = operator.Spec.ImagePullSecrets
	}
	pod.Containers[0].Image = mainContainer(operator).Image
	pod.Containers[0].Args = []string{"ceph", "osd", "remove", "--osd-ids", ids, "--force-osd-removal", "false"}
	return &job, nil
}

// jobFromTemplate fills in the parameters, as `oc process` does. The template's own default never turns force on.
func jobFromTemplate(text []byte, ids string) (*batchv1.Job, error) {
	var template struct {
		Parameters []struct{ Name, Value string }
		Objects    []json.RawMessage
	}
	if err := json.Unmarshal(text, &template); err != nil || len(template.Objects) != 1 {
		return nil, fmt.Errorf("the template %s does not hold one object", removalTemplate)
	}
	ours := map[string]string{"FAILED_OSD_IDS": ids, "FORCE_OSD_REMOVAL": "false"}
	object := string(template.Objects[0])
	if !strings.Contains(object, "${FAILED_OSD_IDS}") {
		return nil, fmt.Errorf("the template %s does not use the parameter FAILED_OSD_IDS", removalTemplate)
	}
	for _, parameter := range template.Parameters {
		quoted, err := json.Marshal(cmp.Or(ours[parameter.Name], parameter.Value))
		if err != nil {
			return nil, err
		}
		object = strings.ReplaceAll(object, "${"+parameter.Name+"}", string(quoted[1:len(quoted)-1]))
	}
	var job batchv1.Job
	err := json.Unmarshal([]byte(object), &job)
	if err != nil || job.Kind != "Job" || len(job.Spec.Template.Spec.Containers) == 0 {
		return nil, fmt.Errorf("the template %s does not hold a Job", removalTemplate)
	}
	return &job, nil
}

// RemovalEnded reports whether the Job has ended, which says nothing of what it has done. It does not retry.
func (r Rook) RemovalEnded(ctx context.Context, namespace string) (ended bool, err error) {
	err = once(ctx, "read Job "+namespace+"/"+RemovalJob, func(ctx context.Context) error {
		job, err := r.client.typed.BatchV1().Jobs(namespace).Get(ctx, RemovalJob, metav1.GetOptions{})
		ended = apierrors.IsNotFound(err) || err == nil && job.Status.Succeeded+job.Status.Failed > 0
		return ignoreMissing(err)
	})
	return ended, err
}

// DeleteRemoval deletes the Job, and waits until its pod is gone.
func (r Rook) DeleteRemoval(ctx context.Context, namespace string) error {
	return retry(ctx, "delete Job "+namespace+"/"+RemovalJob, func(ctx context.Context) error {
		err := r.client.typed.BatchV1().Jobs(namespace).Delete(ctx, RemovalJob, metav1.DeleteOptions{
			PropagationPolicy: new(metav1.DeletePropagationForeground),
		})
		if err == nil {
			return retryable("its pod has not ended")
		}
		return ignoreMissing(err)
	})
}
