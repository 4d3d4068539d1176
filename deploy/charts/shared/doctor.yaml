# "helm test" runs the doctor as the service, even where the service cannot start.
apiVersion: v1
kind: Pod
metadata:
  {{- include "hubsync.metadata" (list . "doctor") | nindent 2 }}
  annotations: {helm.sh/hook: test}
spec: {{- include "hubsync.servicePod" (list . (list "doctor" (include "hubsync.role" .)) false) | nindent 2 }}
