{{- $name := include "stallwatch.name" . }}
{{- $scheme := include "stallwatch.scheme" . -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "stallwatch.metadata" . | nindent 2 }}
spec:
  replicas: 2
  serviceName: {{ $name }}
  podManagementPolicy: Parallel  # either must be able to start while the other cannot
  selector:
    matchLabels:
      {{- include "stallwatch.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "stallwatch.selector" . | nindent 8 }}
      annotations:
        checksum/settings: {{ print (include "stallwatch.settings" .) (toJson .Values.secrets) | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      priorityClassName: {{ .Values.priorityClassName | quote }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
            - weight: 100
              podAffinityTerm:
                topologyKey: {{ . }}
                labelSelector:
                  matchLabels:
                    {{- include "stallwatch.selector" $ | nindent 20 }}
            {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: stallwatch
          image: {{ printf "%s:%v" (required "set image.repository to where you pushed the image" .Values.image.repository) (.Values.image.tag | default .Chart.AppVersion) | quote }}
          workingDir: /etc/stallwatch  # so that commands in `kubectl exec` find the settings too
          command:
            - sh
            - -c
            - |
              case "$POD_NAME" in *-0) other=1 ;; *) other=0 ;; esac
              exec stallwatch run --log json --partner "{{ $scheme }}://{{ $name }}-$other.{{ include "stallwatch.domain" . }}:9479"
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          envFrom:
            - secretRef:
                name: {{ .Values.existingSecret | default $name | quote }}
          ports:
            - name: http
              containerPort: 9479
          # Before it listens, a copy opens its state or takes its partner's.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ upper $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ upper $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ upper $scheme }}}
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: settings, mountPath: /etc/stallwatch, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            {{- if .Values.tlsSecret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        - name: settings
          configMap:
            name: {{ $name }}
        - name: scratch
          emptyDir: {}
        {{- with .Values.tlsSecret }}
        - name: tls
          secret:
            secretName: {{ quote . }}
            defaultMode: 0440
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.storage.size }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "stallwatch.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # partners talk while they catch up
  selector:
    {{- include "stallwatch.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9479, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "stallwatch.metadata" . | nindent 2 }}
spec:
  minAvailable: 1
  selector:
    matchLabels:
      {{- include "stallwatch.selector" . | nindent 6 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "stallwatch.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}
