package input

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"keelson.dev/keelson/internal/expect"
)

const (
	sealed   = "ENC[AES256_GCM,data:c3dvcmRmaXNo,iv:aXY=,tag:dGFn,type:str]"
	sopsYAML = "data:\n    password: " + sealed + "\nsops:\n    mac: " + sealed + "\n    version: 3.9.0\n"
	unmerged = "a: 1\n<<<<<<< HEAD\nb: 2\n||||||| base\nb: 1\n=======\nb: 3\n>>>>>>> topic\n"
)

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %q", err, words)
	}
}

func TestATreeRefusesWhatStandsInAFilesPlace(t *testing.T) {
	const lfs = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
	for name, c := range map[string]struct{ content, complaint string }{
		"lfs":         {lfs, "Git LFS"},
		"annex":       {"/annex/objects/SHA256E-s1--00.yaml\n", "git-annex"},
		"git-crypt":   {"\x00GITCRYPT\x00\x01\x02", "git-crypt"},
		"age":         {"age-encryption.org/v1\n-> X25519 abc\n", "with age"},
		"armor":       {"\ufeff\r\n-----BEGIN AGE ENCRYPTED FILE-----\r\nYWdl\r\n", "with age"},
		"vault":       {"$ANSIBLE_VAULT;1.1;AES256\n6162\n", "Ansible Vault"},
		"pgp":         {"-----BEGIN PGP MESSAGE-----\n\nabc\n", "OpenPGP"},
		"transcrypt":  {"U2FsdGVkX18AAAAA\n", "transcrypt"},
		"sops.yaml":   {"kind: Secret\n" + sopsYAML, "SOPS"},
		"second.yaml": {"kind: SopsSecret\n" + sopsYAML + "---\nkind: Secret\n" + sopsYAML, "SOPS"},
		"sops.json": {
			"{\n\t\"data\": \"" + sealed + "\",\n\t\"sops\": {\n\t\t\"mac\": \"" + sealed + "\"\n\t}\n}", "SOPS",
		},
		"sops.env": {"PASSWORD=" + sealed + "\nsops_mac=" + sealed + "\n", "SOPS"},
		"sops.ini": {"[db]\npassword = " + sealed + "\n\n[sops]\nversion = 3\nmac     = " + sealed + "\n", "SOPS"},
		"conflict": {unmerged, "line 2 starts a merge conflict"},
		"crlf":     {strings.ReplaceAll(unmerged, "\n", "\r\n"), "line 2 starts a merge conflict"},

		"empty":         {"", ""},
		"binary":        {"\x00\x01\x02", ""},
		"long":          {lfs + strings.Repeat("text\n", 300), ""},
		"operator.yaml": {"kind: SopsSecret\n" + sopsYAML, ""},
		"configmap.yaml": {
			"kind: ConfigMap\ndata:\n  a: |\n    " + strings.ReplaceAll(sopsYAML+unmerged, "\n", "\n    "), "",
		},
		"script":   {"#!/bin/sh\nsops -d /dev/stdin <<END\nsops_mac=" + sealed + "\nEND\n", ""},
		"heading":  {"Title\n=======\n", ""},
		"guide.md": {unmerged, ""},
	} {
		t.Run(name, func(t *testing.T) {
			data, err := fs.ReadFile(Tree(fstest.MapFS{name: {Data: []byte(c.content)}}, "cluster.yaml"), name)
			wantError(t, err, c.complaint)
			if err == nil {
				expect.Same(t, c.content, string(data))
			}
		})
	}
}

func TestNothingEndlessIsReadWhole(t *testing.T) {
	dir := t.TempDir()
	expect.OK(t, os.Symlink("/dev/zero", filepath.Join(dir, "cluster.yaml")))
	expect.OK(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	expect.OK(t, os.WriteFile(filepath.Join(dir, "sparse"), nil, 0o600))
	expect.OK(t, os.Truncate(filepath.Join(dir, "sparse"), 64<<30))
	files := Tree(os.DirFS(dir), "cluster.yaml")
	for name, complaint := range map[string]string{"cluster.yaml": "64 MiB", "sparse": "64 MiB", "pipe": "a pipe"} {
		_, err := fs.ReadFile(files, name)
		wantError(t, err, complaint)
	}
	_, err := ReadFile("/dev/zero", Small)
	wantError(t, err, "/dev/zero: the file is larger than the limit of 4 MiB")
}

func TestAFileOfExactlyTheLimitIsRead(t *testing.T) {
	expect.Same(t, 4<<20, len(expect.Must(Read(strings.NewReader(strings.Repeat("a", 4<<20)), Small))))
}
