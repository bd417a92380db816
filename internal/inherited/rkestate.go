package inherited

import (
	"encoding/json"
	"errors"
	"fmt"

	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/internal/input"
	"keelson.dev/keelson/internal/pki"
)

// rkeStateKey is the name of RKE's copy of its state in kube-system, and of the one key there.
const rkeStateKey = "full-cluster-state"

// rkeState is what Keelson needs of cluster.rkestate, or of the object that holds it.
type rkeState struct {
	Kind    string            `json:"kind"`
	Data    json.RawMessage   `json:"data"`
	Nodes   []json.RawMessage `json:"nodes"`
	Desired *rkeSide          `json:"desiredState"`
	Current *rkeSide          `json:"currentState"`
}

type rkeSide struct {
	Certificates map[string]struct {
		Certificate string `json:"certificatePEM"`
		Key         string `json:"keyPEM"`
	} `json:"certificatesBundle"`
}

// The decoders' own errors could quote a key.
var errNoRKEState = errors.New("this is not RKE's state, or it is cut short; give the file cluster.rkestate that " +
	"`rke up` last wrote, or the output of `kubectl -n kube-system get secret " + rkeStateKey + " -o json`")

// ReadRKEState takes a cluster's keys from cluster.rkestate, or from the Secret or ConfigMap full-cluster-state as
// kubectl prints it. The encryption keys are left to the API servers' own file. No error quotes the data.
func ReadRKEState(data []byte) (*pki.Found, error) {
	state, err := decodeRKEState(data)
	switch {
	case err != nil:
		return nil, err
	case state.Nodes != nil:
		return nil, errors.New("this is RKE's cluster.yml; give the file cluster.rkestate from beside it")
	case state.Desired == nil && state.Current == nil:
		return nil, errNoRKEState
	case state.Current == nil || len(state.Current.Certificates) == 0:
		return nil, errors.New("it is from an `rke up` that did not finish; give the file of one that did")
	}
	found := &pki.Found{}
	for _, wanted := range []struct {
		name string
		pair *pki.Pair
	}{
		{"kube-ca", &found.KubernetesCA},
		{"kube-apiserver-requestheader-ca", &found.FrontProxyCA},
		{"kube-service-account-token", &found.ServiceAccount},
	} {
		given := state.Current.Certificates[wanted.name]
		if given.Certificate == "" || given.Key == "" {
			return nil, fmt.Errorf("it lacks the certificate or the key of %[1]s, as after `rke up --custom-certs`; "+
				"put them in /etc/kubernetes/ssl on a control-plane host, as %[1]s.pem and %[1]s-key.pem, and leave "+
				"this flag out", wanted.name)
		}
		*wanted.pair = pki.Pair{Public: []byte(given.Certificate), Private: []byte(given.Key)}
	}
	found.EtcdCA = found.KubernetesCA
	return found, nil
}

func decodeRKEState(data []byte) (state rkeState, _ error) {
	if err := input.CheckContent(data); err != nil {
		return state, err
	}
	if yaml.Unmarshal(input.Text(data), &state) != nil {
		return state, errNoRKEState
	}
	var (
		secret    map[string][]byte
		configMap map[string]string
	)
	switch {
	case state.Kind == "Secret" && json.Unmarshal(state.Data, &secret) == nil:
		data = secret[rkeStateKey]
	case state.Kind == "ConfigMap" && json.Unmarshal(state.Data, &configMap) == nil:
		data = []byte(configMap[rkeStateKey])
	default:
		return state, nil
	}
	if json.Unmarshal(data, &state) != nil {
		return state, errNoRKEState
	}
	return state, nil
}
