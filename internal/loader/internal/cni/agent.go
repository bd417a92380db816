package cni

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"keelson.dev/keelson/internal/addon"
)

// agent is one container of a DaemonSet.
type agent struct {
	owner     addon.Object
	pod       corev1.PodSpec
	container corev1.Container
}

// flag returns the value of the last --name or --name=value.
func (a agent) flag(name string) (value string, given bool) {
	for word := range strings.FieldsSeq(strings.Join(slices.Concat(a.container.Command, a.container.Args), " ")) {
		if key, text, _ := strings.Cut(word, "="); key == name {
			value, given = text, true
		}
	}
	return value, given
}

func (a agent) turnsOff(flag string) bool {
	value, _ := a.flag(flag)
	on, err := strconv.ParseBool(value)
	return err == nil && !on
}

// configMap returns the data of the ConfigMap in the agent's namespace, or nil.
func (c *commit) configMap(a agent, name string) map[string]string {
	for _, object := range c.objects {
		var config struct{ Data map[string]string }
		if object.Kind == "ConfigMap" && object.Namespace == a.owner.Namespace && object.Name == name &&
			decode(object, &config) {
			return config.Data
		}
	}
	return nil
}

// configWith returns the data of the ConfigMap among the pod's volumes that has the key, or nil.
func (c *commit) configWith(a agent, key string) map[string]string {
	for _, volume := range a.pod.Volumes {
		if volume.ConfigMap == nil {
			continue
		}
		data := c.configMap(a, volume.ConfigMap.Name)
		if _, found := data[key]; found {
			return data
		}
	}
	return nil
}

// env returns a variable's value, which is empty if it is not set. It is not known if it may come from elsewhere.
func (c *commit) env(a agent, name string) (value string, known bool) {
	for _, variable := range slices.Backward(a.container.Env) {
		switch from := variable.ValueFrom; {
		case variable.Name != name:
		case from == nil:
			return variable.Value, true
		case from.ConfigMapKeyRef == nil:
			return "", false
		default:
			value, known = c.configMap(a, from.ConfigMapKeyRef.Name)[from.ConfigMapKeyRef.Key]
			return value, known
		}
	}
	for _, from := range slices.Backward(a.container.EnvFrom) {
		key, mayGive := strings.CutPrefix(name, from.Prefix)
		if !mayGive {
			continue
		}
		if from.ConfigMapRef == nil {
			return "", false
		}
		data := c.configMap(a, from.ConfigMapRef.Name)
		if value, found := data[key]; found {
			return value, true
		}
		// Calico's manifests name an optional one, which most clusters lack.
		if optional := from.ConfigMapRef.Optional; data == nil && (!c.complete || optional == nil || !*optional) {
			return "", false
		}
	}
	return "", true
}
