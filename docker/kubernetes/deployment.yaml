apiVersion: apps/v1
kind: Deployment
metadata:
  name: firstsight
spec:
  selector:
    matchLabels:
      app: firstsight
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  # The first replica of a new bundle encodes every class and example before it is ready.
  progressDeadlineSeconds: 7200
  template:
    metadata:
      labels:
        app: firstsight
    spec:
      # Or the Service would set FIRSTSIGHT_PORT to tcp://...
      enableServiceLinks: false
      automountServiceAccountToken: false
      # FIRSTSIGHT_DRAIN_SECONDS, and then up to 60 seconds for the requests that were accepted.
      terminationGracePeriodSeconds: 80
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: firstsight
          image: firstsight
          ports:
            - name: http
              containerPort: 8000
          env:
            - name: FIRSTSIGHT_DRAIN_SECONDS
              value: "10"
            # Named, so that a secret without it stops the pod. Otherwise each pod would keep classes of its own.
            - name: FIRSTSIGHT_DATABASE
              valueFrom:
                secretKeyRef:
                  name: firstsight
                  key: FIRSTSIGHT_DATABASE
          envFrom:
            - secretRef:
                name: firstsight
          resources:
            requests:
              cpu: "2"
              memory: 2Gi
            limits:
              cpu: "2"
              memory: 4Gi
          startupProbe:
            httpGet:
              path: /livez
              port: http
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet:
              path: /livez
              port: http
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: uploads
              mountPath: /tmp
      volumes:
        - name: uploads
          emptyDir:
            sizeLimit: 3Gi
