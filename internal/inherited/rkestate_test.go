package inherited_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/pki"
)

const rkeState = `{
  "desiredState": {"certificatesBundle": {"kube-ca": {"certificatePEM": "next", "keyPEM": "hunter2-next"}}},
  "currentState": {
    "rkeConfig": {"nodes": [{"address": "198.51.100.11"}]},
    "certificatesBundle": {
      "kube-ca": {"certificatePEM": "ca\n", "keyPEM": "hunter2-ca\n"},
      "kube-apiserver-requestheader-ca": {"certificatePEM": "front", "keyPEM": "hunter2-front"},
      "kube-service-account-token": {"certificatePEM": "tokens", "keyPEM": "hunter2-tokens"}
    }
  }
}
`

func TestRKEsStateGivesTheKeysInUse(t *testing.T) {
	pair := func(name string) pki.Pair { return pki.Pair{Public: []byte(name), Private: []byte("hunter2-" + name)} }
	want := &pki.Found{
		KubernetesCA: pair("ca\n"), EtcdCA: pair("ca\n"), FrontProxyCA: pair("front"), ServiceAccount: pair("tokens"),
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(rkeState))
	for name, text := range map[string]string{
		"as RKE writes it":  rkeState,
		"from Windows":      "\ufeff" + strings.ReplaceAll(rkeState, "\n", "\r\n"),
		"indented with tab": strings.ReplaceAll(rkeState, "  ", "\t"),
		"from PowerShell": expect.Must(
			unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(rkeState)),
		"the Secret":         `{"kind": "Secret", "data": {"full-cluster-state": "` + encoded + `"}}`,
		"the Secret in YAML": "kind: Secret\ndata:\n  full-cluster-state: " + encoded,
		"the ConfigMap":      fmt.Sprintf("kind: ConfigMap\ndata:\n  full-cluster-state: %q", rkeState),
	} {
		t.Run(name, func(t *testing.T) {
			got, err := inherited.ReadRKEState([]byte(text))
			expect.OK(t, err)
			expect.Same(t, want, got)
		})
	}
}

func TestWhatIsNotRKEsStateIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "not RKE's state",
		rkeState[:len(rkeState)/2]:  "cut short",
		"- hunter2":                 "not RKE's state",
		"kind: Config\nusers: []":   "not RKE's state",
		"kind: Secret\ndata: {}":    "not RKE's state",
		"nodes: [{address: a}]":     "cluster.yml",
		"$ANSIBLE_VAULT;1.1;AES256": "Ansible Vault",

		`{"desiredState": {}, "currentState": {}}`:       "did not finish",
		strings.Replace(rkeState, `hunter2-ca\n`, "", 1): "kube-ca-key.pem",
	} {
		_, err := inherited.ReadRKEState([]byte(text))
		expect.Error(t, err, want)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error has a key: %v", err)
		}
	}
}
