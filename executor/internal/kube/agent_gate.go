package kube

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	admission "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
)

const (
	// gateName is that of a ValidatingAdmissionPolicy and its binding. The policy judges the scheduler's bindings,
	// and not the pods: a DaemonSet's controller gives up on all Nodes once a pod is refused for one.
	gateName = "keelson-network-move"
	// gateAnnotation remembers the agents, which a revert no longer names.
	gateAnnotation = "keelson.dev/agents"
	// generatedPrefix is the most that a generated name keeps of its prefix, before five random characters.
	generatedPrefix = 58
)

// AgentGate keeps a network plugin's agents to the Nodes that have moved to it.
type AgentGate struct{ client *Client }

// AgentGate gives the calls for a move to another network plugin.
func (c *Client) AgentGate() AgentGate { return AgentGate{c} }

// Agent is a network plugin's DaemonSet, as NAMESPACE/NAME.
type Agent string

func (a Agent) split() (namespace, name string) {
	namespace, name, _ = strings.Cut(string(a), "/")
	return namespace, name
}

// pattern matches NAMESPACE/NAME of its pods.
func (a Agent) pattern() string {
	namespace, name := a.split()
	name += "-"
	return regexp.QuoteMeta(namespace+"/"+name[:min(len(name), generatedPrefix)]) + "[a-z0-9]{5}"
}

// Agents lists those that the gate keeps to some Nodes.
func (g AgentGate) Agents(ctx context.Context) (agents []Agent, err error) {
	err = retry(ctx, "read the admission policy "+gateName, func(ctx context.Context) error {
		policy, err := g.client.typed.AdmissionregistrationV1().ValidatingAdmissionPolicies().
			Get(ctx, gateName, metav1.GetOptions{})
		if err != nil {
			return ignoreMissing(err)
		}
		for name := range strings.FieldsSeq(policy.Annotations[gateAnnotation]) {
			agents = append(agents, Agent(name))
		}
		return nil
	})
	return agents, err
}

// Set lets the agents' pods be scheduled only to the open Nodes, and returns once that is in force.
// Their other pods stay Pending, and the scheduler goes on trying them.
func (g AgentGate) Set(ctx context.Context, agents []Agent, open []string) error {
	if len(agents) == 0 {
		return g.Lift(ctx)
	}
	// Only this version of the policy refuses this pod, which does not exist.
	probe := fmt.Sprintf("%s-%.6x", gateName, sha256.Sum256(fmt.Append(nil, agents, open)))
	policy := gatePolicy(agents, open, probe)
	binding := admission.ValidatingAdmissionPolicyBinding(gateName).WithSpec(
		admission.ValidatingAdmissionPolicyBindingSpec().WithPolicyName(gateName).
			WithValidationActions(admissionv1.Deny))
	err := retry(ctx, "apply the admission policy "+gateName, func(ctx context.Context) error {
		api := g.client.typed.AdmissionregistrationV1()
		options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true}
		if _, err := api.ValidatingAdmissionPolicies().Apply(ctx, policy, options); err != nil {
			return err
		}
		_, err := api.ValidatingAdmissionPolicyBindings().Apply(ctx, binding, options)
		return err
	})
	if err != nil {
		return err
	}
	return retry(ctx, "wait for the admission policy "+gateName, func(ctx context.Context) error {
		err := g.client.typed.CoreV1().Pods(metav1.NamespaceSystem).Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: probe}, Target: corev1.ObjectReference{Kind: "Node", Name: probe},
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		switch {
		case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "ValidatingAdmissionPolicy"):
			return nil
		case ignoreMissing(err) == nil:
			return retryable("it is not in force; the API servers need the admission plugin ValidatingAdmissionPolicy")
		}
		return err
	})
}

func gatePolicy(agents []Agent, open []string, probe string) *admission.ValidatingAdmissionPolicyApplyConfiguration {
	var names, nodes []string
	patterns := []string{metav1.NamespaceSystem + "/" + probe}
	for _, agent := range agents {
		names, patterns = append(names, string(agent)), append(patterns, agent.pattern())
	}
	for _, node := range open {
		nodes = append(nodes, strconv.Quote(node))
	}
	allowed := fmt.Sprintf(`!(request.namespace + "/" + request.name).matches(%q) || object.target.name in [%s]`,
		"^("+strings.Join(patterns, "|")+")$", strings.Join(nodes, ", "))
	bindings := admission.NamedRuleWithOperations().WithOperations(admissionv1.Create).
		WithAPIGroups("").WithAPIVersions("v1").WithResources("pods/binding")
	return admission.ValidatingAdmissionPolicy(gateName).
		WithAnnotations(map[string]string{gateAnnotation: strings.Join(names, " ")}).
		WithSpec(admission.ValidatingAdmissionPolicySpec().
			WithMatchConstraints(admission.MatchResources().WithResourceRules(bindings)).
			WithValidations(admission.Validation().WithExpression(allowed).WithReason(metav1.StatusReasonForbidden).
				WithMessage("this Node is on Keelson's own network plugin; the pod waits for the Node's turn")))
}

// Lift lets agents onto every Node.
func (g AgentGate) Lift(ctx context.Context) error {
	return retry(ctx, "delete the admission policy "+gateName, func(ctx context.Context) error {
		api, options := g.client.typed.AdmissionregistrationV1(), metav1.DeleteOptions{}
		if err := api.ValidatingAdmissionPolicyBindings().Delete(ctx, gateName, options); ignoreMissing(err) != nil {
			return err
		}
		return ignoreMissing(api.ValidatingAdmissionPolicies().Delete(ctx, gateName, options))
	})
}
