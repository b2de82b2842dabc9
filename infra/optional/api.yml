# Used with --api.
function:
  description: Serves the project API
  handler: functions/api/index.handler
  package: { patterns: [functions/api/**] }
  role: !Sub ${ApiRole.Arn}
  memorySize: 512
  # A request may wait for two minutes, and a function stops work at four fifths of its time.
  timeout: 160
  url: { authorizer: aws_iam }

resources:
  Resources:
    ApiRole:
      Type: AWS::IAM::Role
      Properties:
        AssumeRolePolicyDocument: ${file(infra/roles.yml):Resources.ProjectRole.Properties.AssumeRolePolicyDocument}
        Policies:
          - PolicyName: api
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - Effect: Allow
                  Action: [logs:CreateLogStream, logs:PutLogEvents]
                  Resource: !GetAtt ApiLogGroup.Arn
                - Effect: Allow
                  Action: [dynamodb:GetItem, dynamodb:Query]
                  Resource: !GetAtt Table.Arn
                - Effect: Allow
                  Action: dynamodb:PutItem
                  Resource: !GetAtt Table.Arn
                  Condition:
                    ForAllValues:StringLike: { "dynamodb:LeadingKeys": [history/*] }
                - Effect: Allow
                  Action: dynamodb:UpdateItem
                  Resource: !GetAtt Table.Arn
                  Condition:
                    ForAllValues:StringLike: { "dynamodb:LeadingKeys": [projects, project-writes] }
                - Effect: Allow
                  Action: [s3:GetObject, s3:ListBucket]
                  Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
                - Effect: Allow
                  Action: sqs:SendMessage
                  Resource: !GetAtt ProvisionQueue.Arn

    ApiThrottlesAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties:
        AlarmName: ${self:custom.stack}-api-throttles
        AlarmDescription: The API answers 429 because the account has no concurrent executions left. Run kubestamp doctor --stage ${sls:stage}.
        Namespace: AWS/Lambda
        MetricName: Throttles
        Dimensions: [{ Name: FunctionName, Value: !Ref ApiLambdaFunction }]
        Statistic: Sum
        Period: ${self:custom.options.alarmSeconds}
        EvaluationPeriods: 1
        ComparisonOperator: GreaterThanThreshold
        Threshold: 0
        TreatMissingData: notBreaching
        AlarmActions: ${file(infra/optional/alarm-topic.yml):actions, null}
        OKActions: ${file(infra/optional/alarm-topic.yml):actions, null}

    ApiCallerPolicy:
      Type: AWS::IAM::ManagedPolicy
      Properties:
        Description: Lets a portal call the project API of ${self:custom.stack}
        PolicyDocument:
          Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: lambda:InvokeFunctionUrl
              Resource: !GetAtt ApiLambdaFunction.Arn
            # Whoever could invoke the function directly could name any caller.
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource: !GetAtt ApiLambdaFunction.Arn
              Condition:
                Bool: { "lambda:InvokedViaFunctionUrl": "true" }

  Outputs:
    ApiCallerPolicy:
      Description: Attach it to the portal's role
      Value: !Ref ApiCallerPolicy
