// Package remote is a kubelet's end of exec: Kubernetes' streams, over SPDY.
package remote

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// Command runs until it has an exit status, or its client has gone.
type Command func(ctx context.Context, stdout, stderr io.Writer) (status int)

// Serve upgrades a request for exec, and runs a command for it.
func Serve(w http.ResponseWriter, r *http.Request, command Command) {
	if _, err := httpstream.Handshake(r, w, []string{remotecommand.StreamProtocolV4Name}); err != nil {
		return // It has answered.
	}
	opened := make(chan httpstream.Stream, 5)
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			opened <- stream
		}()
		return nil
	})
	if conn == nil {
		return
	}
	defer conn.Close()
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	defer cancel()
	go func() {
		<-conn.CloseChan()
		cancel()
	}()

	streams := map[string]io.Writer{corev1.StreamTypeStdout: io.Discard, corev1.StreamTypeStderr: io.Discard}
	for range streamsWanted(r) {
		select {
		case stream := <-opened:
			streams[stream.Headers().Get(corev1.StreamType)] = stream
			defer stream.Close()
		case <-ctx.Done():
			return
		}
	}
	status := command(ctx, streams[corev1.StreamTypeStdout], streams[corev1.StreamTypeStderr])
	_ = json.NewEncoder(streams[corev1.StreamTypeError]).Encode(ending(status)) // The client may have gone.
}

func streamsWanted(r *http.Request) int {
	wanted := 1 // for the ending
	for _, stream := range []string{corev1.ExecStdinParam, corev1.ExecStdoutParam, corev1.ExecStderrParam, corev1.ExecTTYParam} {
		if r.URL.Query().Get(stream) == "1" {
			wanted++
		}
	}
	return wanted
}

func ending(status int) metav1.Status {
	if status == 0 {
		return metav1.Status{Status: metav1.StatusSuccess}
	}
	return metav1.Status{
		Status: metav1.StatusFailure, Reason: remotecommand.NonZeroExitCodeReason, Message: "command terminated with a non-zero exit code",
		Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: remotecommand.ExitCodeCauseType, Message: strconv.Itoa(status)}}},
	}
}
