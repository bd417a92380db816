package git

import "testing"

func TestLastHeadDescribesTheCommitWithoutTheRepository(t *testing.T) {
	r := newRepo(t)
	source := r.source()
	if _, known := source.LastHead(); known {
		t.Error("a head is known before any was read")
	}
	hash := r.commit("Add a worker", "-m", "It takes\nthe batch jobs.", "--author", "Ops <ops@example.com>")
	head := wantHead(t, source, "Add a worker")
	r.commit("Not read yet")
	want := Description{
		Hash:    hash,
		Branch:  "main",
		Subject: "Add a worker",
		Body:    "It takes\nthe batch jobs.",
		Author:  "Ops",
		Time:    head.Time,
	}
	if got, known := source.LastHead(); !known || got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
