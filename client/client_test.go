package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// These tests stage faults, which a real server does not give on demand. The e2e package has the rest.

// scripted answers each request with the next handler, and fails the test unless all are used.
func scripted(t *testing.T, options []client.Option, steps ...http.HandlerFunc) *client.Client {
	t.Parallel()
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close") // net/http itself retries on a reused connection
		steps[min(int(calls.Add(1)), len(steps))-1](w, r)
	}))
	t.Cleanup(func() {
		if server.Close(); int(calls.Load()) != len(steps) {
			t.Errorf("got %d requests, want %d", calls.Load(), len(steps))
		}
	})
	api, err := client.New(server.URL+"/", "token", options...)
	if err != nil {
		t.Fatal(err)
	}
	return api
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

var notFound = answer(404, `{"code": "not_found", "detail": "no such job"}`)

func TestSubmitRetriesUnderOneKey(t *testing.T) {
	keys := make(chan string, 4)
	noted := func(next http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			keys <- r.Header.Get("Idempotency-Key")
			next(w, r)
		}
	}
	api := scripted(t, nil, noted(drop), noted(answer(502, "<html>")), noted(answer(201, `{"id": 7}`)), noted(answer(201, `{"id": 8}`)))
	for _, want := range []int64{7, 8} {
		if job, err := api.Submit(t.Context(), "lab", jobspec.Spec{}); err != nil || job.ID != want {
			t.Fatalf("got job %d, %v", job.ID, err)
		}
	}
	if first := <-keys; first == "" || <-keys != first || <-keys != first || <-keys == first {
		t.Error("retries must share a key, and another submit must not")
	}
}

func TestACloneThatMayHaveArrivedIsNotRepeated(t *testing.T) {
	_, err := scripted(t, nil, drop).Clone(t.Context(), "lab", 7)
	if _, ok := errors.AsType[*client.UnreachableError](err); !ok {
		t.Errorf("got %v", err)
	}
}

func TestOnlyARepeatedDeleteMayFindNothing(t *testing.T) {
	api := scripted(t, nil, drop, notFound, notFound)
	if err := api.DeleteJob(t.Context(), "lab", 7); err != nil {
		t.Errorf("after a lost answer: %v", err)
	}
	if err := api.DeleteJob(t.Context(), "lab", 7); !client.HasStatus(err, 404) {
		t.Errorf("at the first try: %v", err)
	}
}

func TestWaitOutlastsTheServerButNotARefusal(t *testing.T) {
	api := scripted(t, []client.Option{client.WithRetries(0)},
		answer(200, `{"state": "running"}`), drop, answer(503, ""), answer(200, `{"state": "failed"}`), notFound)
	if job, err := api.Wait(t.Context(), "lab", 7); err != nil || job.State != client.Failed {
		t.Errorf("got %s, %v", job.State, err)
	}
	if _, err := api.Wait(t.Context(), "lab", 7); !client.HasStatus(err, 404) {
		t.Errorf("got %v", err)
	}
}

func TestTheContextEndsAWait(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	api := scripted(t, nil, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := api.Wait(ctx, "lab", 7); !errors.Is(err, context.Canceled) || client.IsTemporary(err) {
		t.Errorf("got %v", err)
	}
}

func TestOtherServersAreNamedAsSuch(t *testing.T) {
	api := scripted(t, nil, answer(404, "nginx"), answer(200, "<html>"), http.RedirectHandler("/elsewhere", http.StatusMovedPermanently).ServeHTTP)
	for _, want := range []string{"check that a Trainyard server", "check the address", "redirects to /elsewhere"} {
		if _, err := api.Me(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestADownloadResumesOnlyTheSameFile(t *testing.T) {
	const content = "0123456789"
	half := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", `"one"`)
		w.Header().Set("Content-Length", fmt.Sprint(len(content)))
		_, _ = io.WriteString(w, content[:4])
	}
	version := func(tag string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("ETag", tag)
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
		}
	}
	api := scripted(t, nil, half, version(`"one"`), half, version(`"two"`))
	for _, want := range []string{content, content[:4]} {
		body, size, err := api.OpenOutput(t.Context(), "lab", 7, "model.pt")
		if err != nil || size != 10 {
			t.Fatal(size, err)
		}
		got, err := io.ReadAll(body)
		if err = errors.Join(err, body.Close()); string(got) != want || (err == nil) != (want == content) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestAFileMayGrowDuringAnUploadButNotChange(t *testing.T) {
	missing := answer(200, `{"chunks": ["`+client.ChunkHash([]byte("before"))+`"]}`)
	api := scripted(t, nil, missing, answer(204, ""), answer(201, `{"id": "x"}`), missing)
	for _, later := range []string{"before and after", "beFORE"} {
		folder := fstest.MapFS{"log": {Data: []byte("before")}}
		_, err := api.UploadFiles(t.Context(), "lab", folder, []client.UploadFile{{Path: "log", Kind: client.KindFile}}, func(now client.UploadProgress) {
			if now.Sending {
				folder["log"].Data = []byte(later)
			}
		})
		if changed := err != nil && strings.Contains(err.Error(), `"log" changed`); changed != (later == "beFORE") || !changed && err != nil {
			t.Errorf("%q: %v", later, err)
		}
	}
}

func TestAddressesAndTokensAreChecked(t *testing.T) {
	for _, address := range []string{"", "localhost:8080", "ftp://localhost", "http://", "http://me:secret@localhost", "http://localhost?x"} {
		if _, err := client.New(address, ""); err == nil {
			t.Errorf("%q was taken", address)
		}
	}
	if _, err := client.New("http://localhost", "a\nb"); err == nil {
		t.Error("a token with a line break was taken")
	}
}
